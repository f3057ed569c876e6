package rabbitmq

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	official "github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/source/rabbitmq/stream"
	"sluice/test/stack"
)

// replica acquires every lane over and over, as the loop does.
type replica struct {
	owns, terms atomic.Int32
	stop        func()
}

func startReplica(t *testing.T, settings *config.RabbitMQ) *replica {
	s := newSource(t, settings)
	lanes, err := s.Lanes(testContext(t))
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var loops sync.WaitGroup
	r := &replica{stop: func() { s.Close(); cancel(); loops.Wait() }}
	t.Cleanup(r.stop)
	for _, l := range lanes {
		loops.Go(func() {
			for running := true; running; running = sleep(ctx, poll) {
				if owned, release, err := l.Acquire(ctx, func() {}); err == nil {
					r.terms.Add(1)
					r.owns.Add(1)
					<-owned.Done()
					r.owns.Add(-1)
					release()
				}
			}
		})
	}
	return r
}

func requireShares(t *testing.T, within time.Duration, want []int32, replicas ...*replica) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		var shares []int32
		for _, r := range replicas {
			shares = append(shares, r.owns.Load())
		}
		assert.ElementsMatch(t, want, shares)
	}, within, poll)
}

func requireCalm(t *testing.T, period time.Duration, replicas ...*replica) {
	t.Helper()
	terms := func() (sum int32) {
		for _, r := range replicas {
			sum += r.terms.Load()
		}
		return sum
	}
	before := terms()
	require.Never(t, func() bool { return terms() != before }, period, poll, "lanes keep moving")
}

func TestOneOwnerAtATime(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	name, ctx := b.newStream(), testContext(t)
	first := newLane(t, b.settings(name))
	owned, release, err := first.Acquire(ctx, func() {})
	require.NoError(t, err)

	short, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	_, _, err = newLane(t, b.settings(name)).Acquire(short, func() {})
	require.ErrorIs(t, err, context.DeadlineExceeded)

	otherGroup := b.settings(name)
	otherGroup.ConsumerName = "other"
	elsewhere, _, err := newLane(t, otherGroup).Acquire(ctx, func() {})
	require.NoError(t, err)

	second := startReplica(t, b.settings(name))
	require.NoError(t, owned.Err())
	release()
	require.Error(t, owned.Err())
	requireShares(t, 5*time.Second, []int32{1}, second) // the one that gave up waiting is not in the way

	require.NoError(t, b.env.DeleteStream(name))
	receive(t, elsewhere.Done())
	require.ErrorIs(t, context.Cause(elsewhere), stream.ErrDropped)
}

func TestPlainStreamsAreShared(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	var streams []string
	for range 6 {
		streams = append(streams, b.newStream())
	}
	first := startReplica(t, b.settings(streams...))
	requireShares(t, 5*time.Second, []int32{6}, first)
	second, third := startReplica(t, b.settings(streams...)), startReplica(t, b.settings(streams...))
	requireShares(t, patience, []int32{2, 2, 2}, first, second, third)
	requireCalm(t, 2*censusInterval, first, second, third)

	first.stop()
	require.Eventually(t, func() bool { return second.owns.Load()+third.owns.Load() == 6 }, 5*time.Second, poll)
	requireShares(t, patience, []int32{3, 3}, second, third)
}

func TestSharingSurvivesAMissingStream(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	settings := b.settings("0 is missing", b.newStream(), b.newStream(), b.newStream(), b.newStream(), b.newStream())
	first := startReplica(t, settings)
	requireShares(t, 5*time.Second, []int32{5}, first)
	requireShares(t, patience, []int32{3, 2}, first, startReplica(t, settings))
}

func TestSharesAddUp(t *testing.T) {
	t.Parallel()
	for lanes := 1; lanes < 20; lanes++ {
		for replicas := 1; replicas <= lanes; replicas++ {
			var shares []int
			sum := census{replicas, replicas}.share(lanes) // one without a seat
			for rank := range replicas {
				shares = append(shares, census{rank, replicas}.share(lanes))
				sum += shares[rank]
			}
			require.Equal(t, lanes, sum)
			require.LessOrEqual(t, slices.Max(shares)-slices.Min(shares), 1)
		}
	}
}

func TestLanesThatKeepComingBackAreMovedEverLessOften(t *testing.T) {
	t.Parallel()
	var (
		pace   pacer
		rounds []int
	)
	for round := range 40 {
		if pace.due(census{0, 2}, true) {
			rounds = append(rounds, round)
		}
	}
	require.Equal(t, []int{1, 2, 3, 6, 11, 20, 37}, rounds)
	require.False(t, pace.due(census{0, 3}, true), "one count may be a mistake")
	require.True(t, pace.due(census{0, 3}, true))
}

func TestMoreCandidatesThanOneConnectionHolds(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	name, ctx := b.newStream(), testContext(t)
	s := newSource(t, b.settings(name)).(*source)
	var candidates sync.WaitGroup
	for i := range 300 {
		candidates.Go(func() {
			if candidate, err := s.stand(ctx, name, fmt.Sprint("group-", i), ""); assert.NoError(t, err) {
				_, err = candidate.Await(ctx)
				assert.NoError(t, err)
			}
		})
	}
	candidates.Wait()
	require.Len(t, s.elections.open, 2)
}

func (b broker) superStreamSettings(partitions int) (string, *config.RabbitMQ) {
	name, settings := stack.Name(b.t), b.settings()
	require.NoError(b.t, b.env.DeclareSuperStream(name, official.NewPartitionsOptions(partitions)))
	b.t.Cleanup(func() { _ = b.env.DeleteSuperStream(name) })
	settings.SuperStreams = []string{name}
	return name, settings
}

func TestSuperStreamGainsAPartition(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	name, settings := b.superStreamSettings(2)
	s := newSource(t, settings)
	lanes, err := s.Lanes(testContext(t))
	require.NoError(t, err)
	require.Len(t, lanes, 2)

	added := name + "-2"
	b.declare(added, &official.StreamOptions{})
	b.manage(http.MethodPost, "bindings/%2F/e/"+name+"/q/"+added,
		map[string]any{"routing_key": "2", "arguments": map[string]int{"x-stream-partition-order": 2}})
	lanes, err = s.Lanes(testContext(t))
	require.NoError(t, err)
	require.Len(t, lanes, 3)
	for index, l := range lanes {
		partition := fmt.Sprintf("%s-%d", name, index)
		b.publish(partition, []string{partition})
		read := readAll(t, l)
		require.Equal(t, []string{l.Name()}, read.bodies())
		origin := read.records[0].Origin
		require.Equal(t, []any{name, partition, int32(index)}, []any{origin.Name, origin.Partition, origin.Index})
	}

	settings.Start.Kind = "next"
	require.EqualValues(t, 1, offsetOf(t, startOfLane(t, lanes[1])))
	require.Zero(t, offsetOf(t, startOfLane(t, lanes[2])), "what came before the added partition was noticed is not skipped")
}

func TestSuperStreamIsSharedWithoutLivelock(t *testing.T) {
	t.Parallel()
	_, settings := sharedBroker(t).superStreamSettings(6)
	first := startReplica(t, settings)
	requireShares(t, 5*time.Second, []int32{6}, first)
	second := startReplica(t, settings)
	requireShares(t, 5*time.Second, []int32{3, 3}, first, second)
	third := startReplica(t, settings)
	requireShares(t, 5*time.Second, []int32{2, 2, 2}, first, second, third)
	requireCalm(t, parkingTime+time.Second, first, second, third)
	first.stop()
	requireShares(t, 5*time.Second, []int32{3, 3}, second, third)
}

func TestDeposedReplicaThatNeverReturnsMakesWay(t *testing.T) {
	t.Parallel()
	_, settings := sharedBroker(t).superStreamSettings(2)
	secondLane := func(s pipeline.Source) pipeline.Lane {
		lanes, err := s.Lanes(testContext(t))
		require.NoError(t, err)
		return lanes[1]
	}
	deposed := secondLane(newSource(t, settings)).(*lane)
	owned, release, err := deposed.Acquire(testContext(t), func() {})
	require.NoError(t, err)
	_, releaseRival, err := secondLane(newSource(t, settings)).Acquire(testContext(t), func() {})
	require.NoError(t, err)
	receive(t, owned.Done())
	require.ErrorIs(t, context.Cause(owned), stream.ErrDeposed)
	release()
	require.NotNil(t, deposed.parked.Load())

	releaseRival() // the broker elects the deposed replica again
	require.Eventually(t, func() bool { return deposed.parked.Load() == nil }, patience, poll)
}
