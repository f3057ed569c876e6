package kafka

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
)

// owners notes which replica holds each lane, and fails if two ever do.
type owners struct {
	mu     sync.Mutex
	byLane map[string]string
}

func (o *owners) set(t *testing.T, lane, replica string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	assert.True(t, replica == "" || o.byLane[lane] == "", "%s has two owners", lane)
	o.byLane[lane] = replica
}

func (o *owners) counts() map[string]int {
	o.mu.Lock()
	defer o.mu.Unlock()
	counts := map[string]int{}
	for _, replica := range o.byLane {
		counts[replica]++
	}
	return counts
}

func (b *bench) replica(name string, o *owners) (stop func()) {
	s := b.source(config.Kafka{Lanes: 16})
	ctx, cancel := context.WithCancel(b.ctx)
	var running sync.WaitGroup
	for _, l := range b.lanes(s) {
		running.Go(func() {
			for ctx.Err() == nil {
				if owned, release, err := l.Acquire(ctx, func() {}); err == nil {
					o.set(b.t, l.Name(), name)
					<-owned.Done()
					o.set(b.t, l.Name(), "")
					release()
				}
			}
		})
	}
	stop = func() { cancel(); running.Wait(); s.Close() }
	b.t.Cleanup(stop)
	return stop
}

func TestReplicasShareLanesAndHandThemOver(t *testing.T) {
	b, o := newBench(t, 6), &owners{byLane: map[string]string{}}
	await := func(want map[string]int) {
		b.eventually(func(t *assert.CollectT) { require.Equal(t, want, o.counts()) })
	}
	stop := b.replica("a", o)
	await(map[string]int{"a": 6})
	b.replica("b", o)
	await(map[string]int{"a": 3, "b": 3})
	described, err := b.admin.DescribeGroups(b.ctx, b.name)
	require.NoError(t, err)
	require.Len(t, described.AssignedPartitions()[b.name], 6, "tools see who reads what")
	stop()
	await(map[string]int{"b": 6})
}

func TestAConsumersGroupIsTakenOverOnceItStopsAndThenMirrored(t *testing.T) {
	b := newBench(t, 2)
	b.produce(0, "done", "a")
	consumer := b.client(kgo.ConsumerGroup(b.name), kgo.ConsumeTopics(b.name), kgo.DisableAutoCommit())
	require.NoError(t, consumer.CommitRecords(b.ctx, consumer.PollRecords(b.ctx, 1).Records()...))
	b.produce(1, "before the start")

	next := config.Kafka{Start: config.KafkaStart{Kind: "next"}}
	l := b.lane(next)
	_, _, err := l.Acquire(b.ctx, func() {})
	require.ErrorIs(t, err, errStrangers)
	consumer.Close()
	_, release, err := l.Acquire(b.ctx, func() {})
	require.NoError(t, err)
	defer release()

	r := b.open(l, b.start(l))
	got, at := b.readTo(l, r, b.at(2, 1))
	require.Equal(t, []string{"a"}, values(got))
	r.(pipeline.Acknowledger).Committed(at)
	b.eventually(func(t *assert.CollectT) {
		lags, err := b.admin.Lag(b.ctx, b.name)
		require.NoError(t, err)
		require.Len(t, lags[b.name].Lag[b.name], 2)
		require.Zero(t, lags[b.name].Lag.Total())
	})

	reset := b.lane(config.Kafka{})
	require.Equal(t, b.at(0, 0), b.offsets(reset, b.start(reset)), "its own mirror does not undo a reset")
	clear(b.documents.values)
	successor := b.lane(config.Kafka{})
	require.Equal(t, b.at(2, 1), b.offsets(successor, b.start(successor)))
}

func TestBalanceSettlesEvenlyInTwoRoundsAndNeverHandsOutAHeldLane(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members, lanes := make([]claims, rapid.IntRange(1, 7).Draw(t, "members")), rapid.IntRange(1, 40).Draw(t, "lanes")
		for lane := range lanes {
			holder := rapid.IntRange(-1, len(members)-1).Draw(t, "holder")
			for i := range members {
				if members[i].Wanted = append(members[i].Wanted, lane); i == holder {
					members[i].Held = append(members[i].Held, lane)
				}
			}
		}
		first := balance(members)
		for i, assigned := range first {
			for j, other := range members {
				require.False(t, i != j && slices.ContainsFunc(assigned, func(lane int) bool { return slices.Contains(other.Held, lane) }))
			}
		}
		for i := range members {
			members[i].Held = first[i]
		}
		second := balance(members)
		require.ElementsMatch(t, members[0].Wanted, slices.Concat(second...))
		for _, assigned := range second {
			require.InDelta(t, float64(lanes)/float64(len(members)), len(assigned), 0.99)
		}
	})
}
