package pipeline_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/pipeline"
)

func backlogs(count int, values []string) (lanes []pipeline.Lane) {
	for i := range count {
		lanes = append(lanes, &fakeLog{name: fmt.Sprint(i), values: values})
	}
	return lanes
}

func (s *fakeStore) countCalls() *int {
	calls := new(int)
	s.fault = func() (before, after error) {
		*calls++
		return nil, nil
	}
	return calls
}

func TestABacklogSharesTransactionsInBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, values := newFakeStore(), numbered(500, 10_000)
		require.NoError(t, runToEnd(t, newPipeline(store, backlogs(16, values)...)))
		require.Len(t, store.topic("out"), 16*500)
		require.LessOrEqual(t, store.transactions, 16*4)
		require.Less(t, store.mostInFlight, 48<<20)
	})
}

func TestABusyLaneAmongIdleOnesMakesLargeCommitsEvenAfterFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, busy, values := newFakeStore(), &fakeLog{name: "busy"}, numbered(4000, 10_000)
		lanes := []pipeline.Lane{busy}
		for i := range 100 {
			lanes = append(lanes, &fakeLog{name: fmt.Sprint(i)})
		}
		defer start(newPipeline(store, lanes...))()
		time.Sleep(100 * time.Millisecond)
		calls := -3
		store.locked(func() {
			store.fault = func() (before, after error) {
				if calls++; calls <= 0 {
					return errOutage, nil
				}
				return nil, nil
			}
		})
		busy.add(values...)
		time.Sleep(3 * time.Second)
		require.True(t, slices.Equal(values, store.topic("out")))
		store.locked(func() { require.Less(t, calls, 40, "its share alone would take 1,000 calls") })
	})
}

func TestManyBusyLanesTakeTurnsAtLargeCommits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lanes = 50
		store := newFakeStore()
		store.delay = 20 * time.Millisecond
		calls := store.countCalls()
		require.NoError(t, runToEnd(t, newPipeline(store, backlogs(lanes, numbered(500, 10_000))...)))
		require.Len(t, store.topic("out"), lanes*500)
		require.Less(t, *calls, lanes*10, "their shares alone would take 60 calls each")
	})
}

func TestASlowPipelineNeitherHoldsUpAnotherNorTakesEveryLoan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slowStore, store, log := newFakeStore(), newFakeStore(), &fakeLog{name: "quick"}
		slowStore.delay = 90 * time.Millisecond
		slow, quick := newPipeline(slowStore, backlogs(16, numbered(1500, 10_000))...), newPipeline(store, log)
		quick.Budget = slow.Budget
		calls := store.countCalls()
		defer start(slow)()
		defer start(quick)()
		time.Sleep(300 * time.Millisecond)
		log.add(numbered(2000, 10_000)...)
		time.Sleep(500 * time.Millisecond)
		require.Equal(t, 2000, len(store.topic("out")))
		store.locked(func() { require.Less(t, *calls, 50, "its share alone would take 80 calls") })
		require.Less(t, len(slowStore.topic("out")), 16*1500, "the slow one must still want loans")
	})
}
