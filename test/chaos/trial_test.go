package chaos

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/ledger"
	"sluice/test/replica"
)

var seed = flag.Uint64("seed", 1, "decides the order and length of the faults")

const heartbeat = 2 * time.Second

// plan is one trial.
type plan struct {
	mode    replica.Mode
	deck    []fault // shuffled and dealt again until there have been enough
	faults  int
	records int // at least
	binary  string
	// untilDoubled ends the faults as soon as a record has come twice.
	untilDoubled bool
}

// trial is three replicas on a super stream and a plain stream. Two share the lanes. The third has
// a consumer name of its own, so the broker tells it that it owns every lane too.
type trial struct {
	*world
	plan
	topic    string
	random   *rand.Rand
	replicas []*replica.Replica
	feeds    []*feed
	checker  *ledger.Checker
}

func (w *world) try(p plan) ledger.Report {
	tr := &trial{world: w, plan: p, topic: w.Name, random: rand.New(rand.NewPCG(*seed, uint64(len(p.deck))))}
	streams := []string{tr.topic + "-0", tr.topic + "-1", tr.topic + "-plain"}
	w.Rabbit().Create(streams...)
	for order, stream := range streams[:2] {
		w.Rabbit().Bind(tr.topic, stream, order)
	}
	tr.checker = w.Follow(tr.topic)
	tr.startReplicas(streams[2])

	publishing, stopPublishing := context.WithCancel(w.T.Context())
	var feeding sync.WaitGroup
	defer feeding.Wait()
	defer stopPublishing()
	var publishers []*ledger.Publisher
	for _, stream := range streams {
		f := &feed{publisher: w.Rabbit().Publisher(stream)}
		tr.feeds, publishers = append(tr.feeds, f), append(publishers, f.publisher)
		feeding.Go(func() { assert.NoError(w.T, f.run(w.T.Context(), publishing.Done())) })
	}
	tr.awaitRecovery()
	counts := tr.inflict()
	stopPublishing()
	feeding.Wait()
	for _, publisher := range publishers {
		w.Await(tr.checker, publisher.Stream, publisher.Sent())
	}
	for _, r := range tr.replicas {
		r.Unsupervise()
		_, err := r.App.Terminate(w.T.Context())
		require.NoError(w.T, err)
	}
	report := w.Finish(tr.checker, publishers...)
	w.T.Logf("%s, seed %d, faults %v", p.mode, *seed, counts)
	require.GreaterOrEqual(w.T, report.Records+report.Lost, p.records)
	return report
}

func (tr *trial) startReplicas(plainStream string) {
	components := replica.Components(tr.mode, tr.Kafka.Fronts(), tr.StateTopic(), tr.Dir)
	balanced := fmt.Sprintf("key: messageId, addresses: [%q], loadBalancer: true", tr.balancer)
	for _, source := range []string{balanced, tr.directSource(), balanced + ", consumerName: rival"} {
		source += fmt.Sprintf(", superStreams: [%s], streams: [%s], heartbeat: %s", tr.topic, plainStream, heartbeat)
		tr.Write(components + replica.Pipeline("ledger", source, "topic: "+tr.topic))
		r := tr.Start(replica.Options{Mode: tr.mode, Binary: tr.binary})
		r.Supervise(200 * time.Millisecond)
		require.NoError(tr.T, r.WaitReady(tr.T.Context()))
		tr.replicas = append(tr.replicas, r)
	}
}

// inflict gives how often each fault came.
func (tr *trial) inflict() map[string]int {
	counts := map[string]int{}
	deck := slices.Clone(tr.deck)
	for i := range tr.faults {
		if tr.untilDoubled && tr.checker.Doubled() > 0 {
			break
		}
		if i%len(deck) == 0 {
			tr.random.Shuffle(len(deck), func(a, b int) { deck[a], deck[b] = deck[b], deck[a] })
		}
		f := deck[i%len(deck)]
		counts[f.name]++
		tr.burst(tr.records/tr.faults + 1)
		tr.pause(0, 200*time.Millisecond)
		began := time.Now()
		f.inflict(tr)
		over := time.Now()
		tr.awaitRecovery()
		tr.T.Logf("%3d %s: lasted %s, caught up %s later", i+1, f.name, over.Sub(began).Round(100*time.Millisecond), time.Since(over).Round(100*time.Millisecond))
	}
	return counts
}

func (tr *trial) burst(records int) {
	for _, f := range tr.feeds {
		f.backlog.Add(int64(records/len(tr.feeds) + 1))
	}
}

func (tr *trial) duration(least, most time.Duration) time.Duration {
	return least + time.Duration(tr.random.Int64N(int64(most-least)))
}

func (tr *trial) pause(least, most time.Duration) { time.Sleep(tr.duration(least, most)) }

// awaitRecovery waits until a message that is yet to be published has come from each stream.
func (tr *trial) awaitRecovery() {
	var marks []int
	for _, f := range tr.feeds {
		marks = append(marks, int(f.sent.Load())+1)
	}
	for i, f := range tr.feeds {
		tr.Await(tr.checker, f.publisher.Stream, marks[i])
	}
}

// victim is a replica that is moving records, if one is.
func (tr *trial) victim() *replica.Replica {
	ctx, cancel := context.WithTimeout(tr.T.Context(), time.Second)
	defer cancel()
	order := tr.random.Perm(len(tr.replicas))
	for _, i := range order {
		readiness, _ := tr.replicas[i].Readiness(ctx)
		if slices.ContainsFunc(readiness.Partitions(), func(p replica.Partition) bool { return p.State == "running" }) {
			return tr.replicas[i]
		}
	}
	return tr.replicas[order[0]]
}

// feed publishes a trickle all the time, and a backlog as fast as it can.
type feed struct {
	publisher     *ledger.Publisher
	backlog, sent atomic.Int64
}

func (f *feed) run(ctx context.Context, stop <-chan struct{}) error {
	for {
		extra := min(f.backlog.Load(), 2000)
		if err := f.publisher.Publish(ctx, 20+int(extra)); err != nil {
			return err
		}
		f.sent.Store(int64(f.publisher.Sent()))
		if f.backlog.Add(-extra) > 0 {
			continue
		}
		select {
		case <-stop:
			return nil
		case <-time.After(150 * time.Millisecond):
		}
	}
}
