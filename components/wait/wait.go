// Package wait is a sleep that a context can end.
package wait

import (
	"context"
	"math/rand/v2"
	"time"
)

// For gives the context's cause if it ends first.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Jitter gives between half of d and all of it, which keeps rivals out of step.
func Jitter(d time.Duration) time.Duration { return d/2 + rand.N(d/2+1) }
