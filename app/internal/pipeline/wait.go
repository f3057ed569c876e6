package pipeline

import (
	"context"
	"time"

	"sluice/components/wait"
)

// retryWait grows to 2 s in an outage, and to 15 s while a person is needed.
func retryWait(failures int, err error) time.Duration {
	first, most := 100*time.Millisecond, 2*time.Second
	if needsPerson(err) {
		first, most = time.Second, 15*time.Second
	}
	return wait.Jitter(min(first<<min(failures, 8), most))
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool { return wait.For(ctx, d) == nil }
