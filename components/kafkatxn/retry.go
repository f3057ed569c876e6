package kafkatxn

import (
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// backoff grows from about 5 ms to about half a second. The jitter keeps rivals out of step.
func backoff(attempt int) time.Duration {
	wait := 5 * time.Millisecond << min(attempt, 7)
	return wait/2 + rand.N(wait)
}

// quickRetries follows a moved leader or coordinator in tens of milliseconds, not in franz-go's seconds.
func quickRetries() []kgo.Opt {
	return []kgo.Opt{
		kgo.RetryBackoffFn(func(failures int) time.Duration { return backoff(failures + 1) }),
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.UnknownTopicRetries(10),
		kgo.DisableClientMetrics(),
	}
}
