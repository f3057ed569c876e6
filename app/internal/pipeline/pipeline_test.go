package pipeline_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/components/commit"
)

var errOutage = errors.New("kafka is down")

func numbered(count, size int) []string {
	values := make([]string, count)
	for i := range values {
		values[i] = fmt.Sprintf("%0*d", size, i)
	}
	return values
}

func runToEnd(t *testing.T, p *pipeline.Pipeline) error {
	t.Helper()
	p.UntilEnd = true
	defer time.Sleep(time.Second) // for the fake commits that were given up on
	return p.Run(t.Context())
}

func TestEachRecordLandsOnceWhateverFails(t *testing.T) {
	values := numbered(3000, 4000)
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			random, store := rand.New(rand.NewPCG(seed, 0)), newFakeStore()
			store.fault = func() (before, after error) {
				switch random.IntN(30) {
				case 0:
					return errOutage, nil
				case 1:
					return nil, errOutage
				case 2:
					return commit.ErrFenced, nil
				}
				return nil, nil
			}
			require.NoError(t, runToEnd(t, newPipeline(store, &fakeLog{name: "a", values: values})))
			require.True(t, slices.Equal(values, store.topic("out")), "seed %d", seed)
		})
	}
}

func TestAQuietLaneCommitsAtOnceAndThenNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, log := newFakeStore(), &fakeLog{name: "a"}
		p := newPipeline(store, log)
		defer start(p)()
		time.Sleep(time.Second)
		log.add("one")
		time.Sleep(3 * time.Millisecond)
		require.Equal(t, []string{"one"}, store.topic("out"))
		time.Sleep(time.Minute)
		store.locked(func() { require.Equal(t, 2, store.transactions, "the start and the record") })
		running := pipeline.Standing{State: pipeline.Running}
		require.Equal(t, pipeline.Status{State: pipeline.Running, Lanes: []pipeline.LaneStatus{
			{
				Name: "a", Standing: running, Rest: running, Held: map[string]pipeline.Standing{}, Owned: true, WaitsOn: pipeline.OnSource,
				Offsets: record.Offsets{"a": 1}, Tally: pipeline.Tally{Records: 1, Bytes: 3}, Commits: 1,
			},
		}}, p.Status())
	})
}

func TestLateRecordsAreGatheredForAHundredthOfTheirAge(t *testing.T) {
	const ms = time.Millisecond
	for age, gap := range map[time.Duration]time.Duration{-time.Hour: 3 * ms, 0: 3 * ms, 2 * time.Second: 20 * ms, time.Hour: 50 * ms} {
		synctest.Test(t, func(t *testing.T) {
			store, log := newFakeStore(), &fakeLog{name: "a", age: age}
			store.delay = 0
			defer start(newPipeline(store, log))()
			time.Sleep(time.Second + ms/2) // between two looks of the fake reader
			log.add("one")
			time.Sleep(ms)
			require.Len(t, store.topic("out"), 1, "the first goes at once, at age %s", age)
			log.add("two")
			time.Sleep(gap - ms)
			require.Len(t, store.topic("out"), 1, "at age %s", age)
			time.Sleep(ms)
			require.Len(t, store.topic("out"), 2, "at age %s", age)
		})
	}
}

func TestTheStartIsStoredBeforeAnyRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, log := newFakeStore(), &fakeLog{name: "a", values: []string{"old"}, startAtEnd: true}
		stop := start(newPipeline(store, log))
		time.Sleep(time.Second)
		store.locked(func() { store.fault = func() (before, after error) { return errOutage, nil } })
		log.add("1", "2", "3")
		time.Sleep(time.Second)
		stop()
		store.fault = nil
		require.NoError(t, runToEnd(t, newPipeline(store, log)))
		require.Equal(t, []string{"1", "2", "3"}, store.topic("out"))
	})
}

func TestDroppedRecordsMoveThePosition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newFakeStore()
		require.NoError(t, runToEnd(t, newPipeline(store, &fakeLog{name: "a", values: slices.Repeat([]string{"drop"}, 1000)})))
		require.Equal(t, "1000", string(store.positions["p/a"]))
		require.Empty(t, store.topic("out"))
	})
}

func TestABadRecordStopsOnlyItsLane(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, other := newFakeStore(), &fakeLog{name: "b"}
		p := newPipeline(store, &fakeLog{name: "a", values: []string{"1", "bad", "3"}}, other)
		defer start(p)()
		time.Sleep(time.Second)
		other.add("b1")
		for range 600 {
			time.Sleep(100 * time.Millisecond)
			status := p.Status()
			require.Equal(t, pipeline.Stopped, status.State)
			require.Contains(t, status.Lanes[0].Error, "bad record at offset 1 of a: unreadable; pass it with \"sluice skip\", or set deadLetter")
			require.Equal(t, pipeline.Running, status.Lanes[1].State)
		}
		require.Equal(t, []string{"1", "b1"}, store.topic("out"))
	})
}

func TestDeadLetters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newFakeStore()
		store.limit = 1000
		outages := 3
		store.fault = func() (before, after error) {
			if outages--; outages >= 0 {
				return errOutage, nil
			}
			return nil, nil
		}
		p := newPipeline(store, &fakeLog{name: "a", values: []string{"1", "bad", "big" + strings.Repeat(".", 2000), "4"}})
		p.NewDeadLetter = sinkTo("errors")
		require.NoError(t, runToEnd(t, p))
		require.Equal(t, []string{"1", "4"}, store.topic("out"), "an outage makes no dead letter")
		require.Equal(t, []string{"bad", "big"}, store.topic("errors"))
	})
}

func TestAStoppedLaneResumesOnceTheCauseIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, values := newFakeStore(), []string{"1", strings.Repeat(".", 2000), "3"}
		store.limit = 1000
		p := newPipeline(store, &fakeLog{name: "a", values: values})
		defer start(p)()
		time.Sleep(time.Minute)
		require.Regexp(t, `offset 1 of a: .*topic "out" takes 1000`, p.Status().Lanes[0].Error)
		store.locked(func() { store.limit = 5000 })
		time.Sleep(20 * time.Second)
		require.Equal(t, values, store.topic("out"))
		require.Equal(t, pipeline.Running, p.Status().State)
	})
}

func TestGaps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, log := newFakeStore(), &fakeLog{name: "a", values: []string{"lost", "kept"}, first: 1}
		require.ErrorContains(t, runToEnd(t, newPipeline(store, log)), "retention passed the position; to go on with what the source holds, set onGap: continue")
		require.Empty(t, store.topic("out"))

		p := newPipeline(store, log)
		p.ContinueAtGap = true
		require.NoError(t, runToEnd(t, p))
		require.Equal(t, []string{"kept"}, store.topic("out"))
	})
}

func TestRivalsDoNotLivelock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, log, values := newFakeStore(), &fakeLog{name: "a"}, numbered(2000, 4)
		for range 3 {
			defer start(newPipeline(store, log))()
		}
		for _, value := range values {
			log.add(value)
			time.Sleep(10 * time.Millisecond)
		}
		require.Equal(t, values, store.topic("out"))
		store.locked(func() { require.Greater(t, store.transactions, 1500, "one rival works nearly all the time") })
	})
}

func TestRivalsDoNotLivelockOnSlowBrokers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, log := newFakeStore(), &fakeLog{name: "a", values: []string{"1"}}
		store.delay, store.positions["p/a"] = 3*time.Second, positionAt(0)
		defer time.Sleep(time.Minute)
		for range 2 {
			defer start(newPipeline(store, log))()
		}
		time.Sleep(time.Minute)
		require.Equal(t, []string{"1"}, store.topic("out"))
	})
}

func TestALaneThatIsAlwaysFencedIsNotHealthy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newFakeStore()
		store.positions["p/a"] = positionAt(0)
		store.fault = func() (before, after error) { return commit.ErrFenced, nil }
		p := newPipeline(store, &fakeLog{name: "a", values: []string{"1"}})
		defer start(p)()
		time.Sleep(20 * time.Second)
		for range 600 {
			time.Sleep(100 * time.Millisecond)
			require.Equal(t, pipeline.Retrying, p.Status().State)
		}
	})
}

func TestARecordThatNoCallCanCarryIsBad(t *testing.T) {
	topic := new(pipeline.Topics).Add(commit.Topic{Name: "out"})
	err := new(pipeline.Effects).Publish(topic, &commit.Record{Value: make([]byte, commit.MaxRecordBytes)})
	require.ErrorAs(t, err, new(*pipeline.BadRecordError))
}

func TestStoppingCommitsWhatWasRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, values := newFakeStore(), numbered(5000, 10_000)
		stop := start(newPipeline(store, &fakeLog{name: "a", values: values}))
		time.Sleep(10 * time.Millisecond)
		require.Less(t, len(store.topic("out")), 100, "the transaction is still open")
		stop()
		got := store.topic("out")
		require.Greater(t, len(got), 1000)
		require.Less(t, len(got), len(values))
		require.True(t, slices.Equal(values[:len(got)], got))
	})
}

func TestUntilEndWaitsForTheOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newFakeStore()
		began := time.Now()
		time.AfterFunc(time.Minute, func() { store.locked(func() { store.positions["p/a"] = positionAt(2) }) })
		require.NoError(t, runToEnd(t, newPipeline(store, &fakeLog{name: "a", values: []string{"1", "2"}, heldByOther: true})))
		require.Greater(t, time.Since(began), time.Minute)
	})
}
