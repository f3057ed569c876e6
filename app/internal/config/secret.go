package config

import (
	"context"
	"fmt"
	"io"
)

const redacted = "[secret]"

// Secret is a value that is looked up at each use, so that a rotated one is picked up.
// It holds only a function, so not even reflection can print the value.
type Secret struct {
	lookup func(context.Context) (string, error)
}

// Literal makes a Secret of a fixed value.
func Literal(value string) Secret {
	return Secret{func(context.Context) (string, error) { return value, nil }}
}

// IsSet reports whether the setting was given or has a default.
func (s Secret) IsSet() bool { return s.lookup != nil }

// Reveal gives the current value, or "" if the Secret is not set.
func (s Secret) Reveal(ctx context.Context) (string, error) {
	if s.lookup == nil {
		return "", nil
	}
	return s.lookup(ctx)
}

// Format prints a placeholder, whatever the verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// MarshalText gives JSON and slog a placeholder.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }
