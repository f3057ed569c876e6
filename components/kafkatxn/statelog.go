package kafkatxn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"sluice/components/commit"
	"sluice/components/kafkaconf"
	"sluice/components/wait"
)

// stateLog reads the state topic. It reads only when asked, so commits cost it nothing.
type stateLog struct {
	settings *kafkaconf.State
	client   *kgo.Client

	opening *semaphore.Weighted
	topic   atomic.Pointer[stateTopic]
}

func newStateLog(settings *kafkaconf.State) (*stateLog, error) {
	client, err := kgo.NewClient(slices.Concat(quickRetries(), settings.Options(), []kgo.Opt{
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		// It writes only records that may safely repeat.
		kgo.DisableIdempotentWrite(),
	})...)
	return &stateLog{settings: settings, client: client, opening: semaphore.NewWeighted(1)}, err
}

// read gives a table that has all that was committed to scope before the call.
func (l *stateLog) read(ctx context.Context, scope string) (*table, error) {
	return l.readTo(ctx, scope, scope, (*partition).endOffset)
}

// readPastBarrier is read for a writer. A deposed leader that does not know it yet can report an
// old end offset, but it cannot acknowledge a write.
func (l *stateLog) readPastBarrier(ctx context.Context, scope string) (*table, error) {
	return l.readTo(ctx, scope, scope, (*partition).writeBarrier)
}

// noScope is the scope of no key.
const noScope = "none"

// hasOpenTransaction reads the scope's partition to its end, without waiting for any transaction.
func (l *stateLog) hasOpenTransaction(ctx context.Context, scope string) (partitionIndex int32, open bool, _ error) {
	table, err := l.readTo(ctx, scope, noScope, (*partition).endOffset)
	if err != nil {
		return 0, false, err
	}
	_, open = table.openSince(scope)
	return table.partition, open, nil
}

// sweepTime is how long after its timeout a broker may take to abort a transaction.
const sweepTime = 15 * time.Second

// isStuck reports whether a transaction of scope has been open for longer than Kafka lets one be.
func (l *stateLog) isStuck(scope string) bool {
	topic := l.topic.Load()
	if topic == nil {
		return false
	}
	since, open := topic.partitionOf(scope).table.Load().openSince(scope)
	return open && time.Since(since) > l.settings.TransactionTimeout+sweepTime
}

// readTo reads the partition of scope, and waits for the transactions of awaited.
func (l *stateLog) readTo(ctx context.Context, scope, awaited string, findEnd endFinder) (*table, error) {
	for attempt := 0; ; attempt++ {
		table, err := l.tryReadTo(ctx, scope, awaited, findEnd)
		if err == nil {
			return table, nil
		}
		if damage, ok := errors.AsType[damageError](err); ok {
			return nil, commit.Refuse(fmt.Errorf(
				"state topic %q is damaged: %w; restore it or, to start afresh with no state, delete both it and %q",
				l.settings.Topic, damage, guardTopic(l.settings.Topic)))
		}
		err = explain(err, topicResource(l.settings.Topic))
		if errors.Is(err, commit.ErrRefused) || errors.Is(err, kgo.ErrClientClosed) || wait.For(ctx, backoff(attempt)) != nil {
			return nil, err
		}
	}
}

func (l *stateLog) tryReadTo(ctx context.Context, scope, awaited string, findEnd endFinder) (*table, error) {
	topic, err := l.openTopic(ctx)
	if err != nil {
		return nil, err
	}
	table, err := topic.partitionOf(scope).read(ctx, awaited, findEnd)
	if err == nil {
		err = topic.checkLayout(table)
	}
	if isReplaced(err) {
		l.forget(topic)
	}
	return table, err
}

// forget has the next read check the topic from the beginning.
func (l *stateLog) forget(topic *stateTopic) {
	if l.topic.CompareAndSwap(topic, nil) {
		l.client.PurgeTopicsFromProducing(topic.name)
	}
}

// isReplaced reports whether what was read of the topic can no longer be built on.
func isReplaced(err error) bool {
	return errors.Is(err, errLogReplaced) || errors.As(err, new(damageError)) ||
		errors.Is(err, kerr.UnknownTopicID) || errors.Is(err, kerr.UnknownTopicOrPartition) ||
		errors.Is(err, kerr.InconsistentTopicID) || errors.Is(err, kerr.OffsetOutOfRange)
}

func (l *stateLog) openTopic(ctx context.Context) (*stateTopic, error) {
	if err := l.opening.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.opening.Release(1)
	if topic := l.topic.Load(); topic != nil {
		return topic, nil
	}
	topic, err := openStateTopic(ctx, l.client, l.settings)
	if err == nil {
		l.topic.Store(topic)
	}
	return topic, err
}
