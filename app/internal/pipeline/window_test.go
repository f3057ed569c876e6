package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/components/commit"
)

// fakeWorker publishes each value twice, together, after a delay of its own. It fails those that begin with "no".
type fakeWorker struct {
	to    *pipeline.Topic
	delay func(*pipeline.Job) time.Duration
	wake  chan struct{}

	mu       sync.Mutex
	finished []*pipeline.Job
	draining bool
}

func useWorker(p *pipeline.Pipeline, delay func(*pipeline.Job) time.Duration) {
	p.NewSink, p.NewWorker = nil, func(_ context.Context, s *pipeline.Session) (pipeline.Worker, error) {
		return &fakeWorker{to: s.Topics.Add(commit.Topic{Name: "out"}), delay: delay, wake: make(chan struct{}, 1)}, nil
	}
}

func (w *fakeWorker) Wake() <-chan struct{} { return w.wake }
func (w *fakeWorker) Close()                { w.Drain() }

func (w *fakeWorker) Start(job *pipeline.Job) {
	time.AfterFunc(w.delay(job), func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if !w.draining && job.Wanted() {
			w.finished = append(w.finished, job)
		}
		select {
		case w.wake <- struct{}{}:
		default:
		}
	})
}

func (w *fakeWorker) Collect(effects *pipeline.Effects, done []*pipeline.Job) ([]*pipeline.Job, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for ; len(w.finished) > 0; w.finished = w.finished[1:] {
		job := w.finished[0]
		if strings.HasPrefix(string(job.Value), "no") {
			job.Fault = errors.New("refused")
		} else if err := effects.Together(func() error {
			return errors.Join(effects.Publish(w.to, &commit.Record{Value: job.Value}), effects.Publish(w.to, &commit.Record{Value: job.Value}))
		}); err != nil {
			return done, err
		}
		done = append(done, job)
	}
	return done, nil
}

func (w *fakeWorker) Drain() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.draining = true
	return len(w.finished) == 0
}

// dealer makes three partitions of a lane's records, with gaps between their offsets.
type dealer struct{}

func (dealer) Apply(_ context.Context, batch record.Batch) (record.Batch, error) {
	for i := range batch.Records() {
		r := &batch.Records()[i]
		r.Origin = &record.Origin{Partition: fmt.Sprint("part-", r.Offset*r.Offset%5)}
	}
	return batch, nil
}

func TestAWorkersEffectsCountOnceWhateverFails(t *testing.T) {
	values := make([]string, 1500)
	for i := range values {
		values[i] = fmt.Sprintf("%04d%s", i, strings.Repeat(".", 3000))
		if i%97 == 5 {
			values[i] = "no" + values[i]
		}
	}
	for seed := range uint64(12) {
		synctest.Test(t, func(t *testing.T) {
			faults, delays, store := rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2)), newFakeStore()
			landed := func() (counts map[string]int) {
				counts = map[string]int{}
				for _, value := range store.topics["out"] {
					counts[value[:4]]++
				}
				return counts
			}
			store.fault = func() (before, after error) {
				position, _ := strconv.Atoi(string(store.positions["p/a"]))
				counts := landed()
				unfinished := slices.IndexFunc(values, func(value string) bool { return value[0] != 'n' && counts[value[:4]] == 0 })
				assert.True(t, unfinished < 0 || position <= unfinished, "seed %d: position %d has passed %d", seed, position, unfinished)
				switch faults.IntN(12) {
				case 0:
					return errOutage, nil
				case 1:
					return nil, errOutage
				}
				return nil, nil
			}
			p := newPipeline(store, &fakeLog{name: "a", values: values})
			p.NewDeadLetter, p.NewTransform = sinkTo("dead"), func() pipeline.Transform { return dealer{} }
			useWorker(p, func(*pipeline.Job) time.Duration {
				return time.Duration(delays.IntN(1+int(seed%4)*100)) * time.Millisecond
			})
			require.NoError(t, runToEnd(t, p))

			counts := landed()
			require.Len(t, counts, len(values)-16)
			for value, count := range counts {
				require.Equal(t, 2, count, "seed %d, record %s", seed, value)
			}
			require.Len(t, store.topic("dead"), 16, "seed %d", seed)
			require.Empty(t, store.values["p/adone"], "nothing is left to remember")
		})
	}
}

func TestEarlierRecordsFinishBeforeOneStopsItsPartition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, log := newFakeStore(), &fakeLog{name: "a", values: []string{"slow", "no, later", "quick", "no, at once", "unwanted"}}
		delays := []time.Duration{time.Minute, 30 * time.Second, 0, time.Second, 2 * time.Second}
		run := func(skips ...pipeline.BadRecord) error {
			p := newPipeline(store, log)
			p.Controls = func(context.Context) (pipeline.Controls, context.Context, error) {
				return pipeline.Controls{Skips: skips}, t.Context(), nil
			}
			useWorker(p, func(job *pipeline.Job) time.Duration { return delays[job.Offset] })
			return runToEnd(t, p)
		}
		require.ErrorContains(t, run(), "bad record at offset 1 of a")
		require.Equal(t, []string{"quick", "quick", "slow", "slow"}, store.topic("out"))
		require.Equal(t, positionAt(1), store.positions["p/a"])

		require.NoError(t, run(pipeline.BadRecord{Partition: "a", Offset: 1}, pipeline.BadRecord{Partition: "a", Offset: 3}))
		require.Equal(t, []string{"quick", "quick", "slow", "slow", "unwanted", "unwanted"}, store.topic("out"))
	})
}

func TestAStopDoesNotWaitForWorkThatNeverFinishes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newFakeStore()
		p := newPipeline(store, &fakeLog{name: "a", values: []string{"stuck", "no"}})
		useWorker(p, func(job *pipeline.Job) time.Duration { return time.Duration(1-job.Offset) * time.Hour })
		stop, began := start(p), time.Now()
		time.Sleep(time.Second)
		stop()
		require.Less(t, time.Since(began), 10*time.Second)
		require.Equal(t, positionAt(0), store.positions["p/a"])
	})
}

func TestSeekingBackForgetsWhatWasFinishedAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, log := newFakeStore(), &fakeLog{name: "a", values: []string{"stuck", "ahead"}}
		p := newPipeline(store, log)
		useWorker(p, func(job *pipeline.Job) time.Duration { return time.Duration(1-job.Offset) * time.Hour })
		stop := start(p)
		time.Sleep(time.Second)
		stop()
		require.NoError(t, p.Seek(t.Context(), "a", pipeline.Target{Offset: 1}))

		p = newPipeline(store, log)
		useWorker(p, func(*pipeline.Job) time.Duration { return 0 })
		require.NoError(t, runToEnd(t, p))
		require.Equal(t, []string{"ahead", "ahead", "ahead", "ahead"}, store.topic("out"))
	})
}

// reshaper leaves a Worker small values, while their batches hold as much as before.
type reshaper struct{ toHeader bool }

func (s reshaper) Apply(_ context.Context, batch record.Batch) (record.Batch, error) {
	for i := range batch.Records() {
		r := &batch.Records()[i]
		if s.toHeader {
			r.Headers = []record.Header{{Value: r.Value}, {Value: r.Value}}
		}
		r.Value = r.Value[:1]
	}
	return batch, nil
}

func TestHeadersAndWhatATransformLeftOutCountAsMemory(t *testing.T) {
	for toHeader, want := range map[bool]int{false: 64, true: 32} {
		synctest.Test(t, func(t *testing.T) {
			p := newPipeline(newFakeStore(), &fakeLog{name: "a", values: slices.Repeat([]string{strings.Repeat(".", 1<<20)}, 100)})
			p.NewTransform = func() pipeline.Transform { return reshaper{toHeader} }
			started := 0
			useWorker(p, func(*pipeline.Job) time.Duration {
				started++
				return time.Hour
			})
			stop := start(p)
			time.Sleep(time.Second)
			stop()
			require.Equal(t, want, started)
		})
	}
}

func TestAStopAdvisesNoSettingThatIsNotAllowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPipeline(newFakeStore(), &fakeLog{name: "a", values: []string{"no"}})
		p.HasNoDeadLetterSetting = true
		useWorker(p, func(*pipeline.Job) time.Duration { return 0 })
		err := runToEnd(t, p)
		require.ErrorContains(t, err, "sluice skip")
		require.NotContains(t, err.Error(), "deadLetter")
	})
}
