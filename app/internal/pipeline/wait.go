package pipeline

import (
	"context"
	"math/rand/v2"
	"time"
)

// retryWait grows to 2 s in an outage, and to 15 s while a person is needed.
func retryWait(failures int, err error) time.Duration {
	first, most := 100*time.Millisecond, 2*time.Second
	if needsPerson(err) {
		first, most = time.Second, 15*time.Second
	}
	return jitter(min(first<<min(failures, 8), most))
}

// jitter keeps rivals out of step.
func jitter(wait time.Duration) time.Duration { return wait/2 + rand.N(wait/2) }

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, wait time.Duration) bool {
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}
