package record

import "context"

type rehearsalKey struct{}

// Rehearse marks work whose result is only shown, so that it must write nothing outside, such as a schema.
func Rehearse(ctx context.Context) context.Context {
	return context.WithValue(ctx, rehearsalKey{}, true)
}

// IsRehearsal reports whether ctx came from Rehearse.
func IsRehearsal(ctx context.Context) bool { return ctx.Value(rehearsalKey{}) != nil }
