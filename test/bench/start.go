package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/dapr/components-contrib/metadata"
	"github.com/dapr/components-contrib/state"

	"sluice/components/kafkatxn"
	"sluice/test/replica"
)

func init() { addJob("start", onSite(measureStarts)) }

const (
	startGoal = time.Second
	// The large state topic has stateKeys in stateScopes, which cover all of its partitions.
	stateKeys   = 1_000_000
	stateScopes = 100
)

// timing is a run that is measured from exec.
type timing struct {
	took, cpu time.Duration
	peak      int64
}

func (t timing) seconds() float64 { return t.took.Seconds() }

func (t timing) String() string {
	return fmt.Sprintf("%.2f s, %.2f s of CPU time, %d MB", t.seconds(), t.cpu.Seconds(), t.peak/1e6)
}

// timingSince reads the clocks of a job that has just done its work.
func (j job) timingSince(began time.Time) (timing, error) {
	took := time.Since(began)
	cpu, cpuErr := cpuTime(j.processes...)
	peak, peakErr := j.peakMemory()
	return timing{took, cpu, peak}, errors.Join(cpuErr, peakErr)
}

// microsEach is the CPU time for a record, with the start's.
func microsEach(runs []timing, records int) float64 {
	return median(runs, func(t timing) float64 { return float64(t.cpu.Microseconds()) / float64(records) })
}

// timeRow has no goal yet.
func timeRow(job string, runs []timing) row {
	took := fmt.Sprintf("%.2f s", median(runs, timing.seconds))
	r := row{job: job, ours: took, result: took}
	for _, run := range runs {
		r.megabytes = max(r.megabytes, run.peak/1e6)
	}
	return r
}

// against makes a timeRow a ratio. A goal of zero is none.
func (r row) against(ours []timing, beside string, theirs []timing, goal float64) row {
	ratio := median(ours, timing.seconds) / median(theirs, timing.seconds)
	r.beside, r.theirs, r.result = beside, timeRow("", theirs).ours, fmt.Sprintf("%.1fx the time", ratio)
	if goal > 0 {
		r.goal, r.met = fmt.Sprintf("%gx or less", goal), ratio <= goal
	}
	return r
}

// timeOrders runs a sluice from exec until a read-committed consumer has the orders from first up to end, and kills it.
func (s *site) timeOrders(ctx context.Context, mode replica.Mode, stateTopic, pipelines string, out *topic, first, end int) (timing, error) {
	consumer, err := s.follow(ctx, out)
	if err != nil {
		return timing{}, err
	}
	defer consumer.Close()
	began := time.Now()
	j, err := s.install(ctx, mode, stateTopic, pipelines)
	if err != nil {
		return timing{}, err
	}
	defer j.replica.Stop()
	if err := consumer.awaitEach(ctx, first, end, orderNumber); err != nil {
		return timing{}, j.explain(err)
	}
	return j.timingSince(began)
}

// measureStarts has one order waiting at each start. A first start creates the state topic, and a restart follows a kill.
func measureStarts(ctx context.Context, s *site, o options) ([]row, error) {
	out, err := s.newTopic(ctx, partitions)
	if err != nil {
		return nil, err
	}
	const largeName = "large state"
	large, keys := s.newStateTopic(), o.scaled(stateKeys)
	if err := s.fillState(ctx, large, keys); err != nil {
		return nil, err
	}
	restarts := map[string][]timing{}
	run := func(name string) (timing, error) {
		mode, stateTopic := replica.Mode(name), s.newStateTopic()
		if name == largeName {
			mode, stateTopic = replica.Embedded, large
		}
		streams, err := s.newStreams(ctx, 1, 1)
		if err != nil {
			return timing{}, err
		}
		pipeline := s.bridges("", streams, out.name, "")
		first, err := s.timeOrders(ctx, mode, stateTopic, pipeline, out, 0, 1)
		if err = errors.Join(err, s.addOrders(ctx, streams, 1, 1)); err != nil {
			return first, err
		}
		again, err := s.timeOrders(ctx, mode, stateTopic, pipeline, out, 1, 2)
		restarts[name] = append(restarts[name], again)
		return first, err
	}
	// This brings both programs into the page cache.
	if _, err := run(sidecarName); err != nil {
		return nil, fmt.Errorf("warming up: %w", err)
	}
	clear(restarts)
	o.contenders = []string{embeddedName, sidecarName, largeName}
	firsts, err := alternate(o, run)
	if err != nil {
		return nil, err
	}
	within := func(job string, runs []timing) row {
		r := timeRow(job, runs)
		r.goal, r.met = "within "+startGoal.String(), median(runs, timing.seconds) <= startGoal.Seconds()
		return r
	}
	return []row{
		within("First record after a first start, embedded", firsts[embeddedName]),
		within("First record after a restart, embedded", restarts[embeddedName]),
		timeRow("First record after a first start, sidecar", firsts[sidecarName]),
		timeRow("First record after a restart, sidecar", restarts[sidecarName]),
		timeRow(fmt.Sprintf("First record after a restart, %d keys in the state topic", keys), restarts[largeName]).
			against(restarts[largeName], "No other keys", restarts[embeddedName], 0),
	}, nil
}

// fillState writes orders as the state of other pipelines.
func (s *site) fillState(ctx context.Context, topic string, keys int) error {
	store := kafkatxn.NewStore(kafkatxn.NewHost(slog.Default()))
	settings := map[string]string{"brokers": s.Kafka.Brokers(), "authType": "none", "topic": topic}
	if err := store.Init(ctx, state.Metadata{Base: metadata.Base{Properties: settings}}); err != nil {
		return err
	}
	defer store.Close()
	for scope := range stateScopes {
		var sets []state.TransactionalStateOperation
		for n := scope; n < keys; n += stateScopes {
			sets = append(sets, state.SetRequest{Key: fmt.Sprintf("sluice||{other/%d}order-%d", scope, n), Value: appendBody(nil, n)})
		}
		if err := store.Multi(ctx, &state.TransactionalStateRequest{Operations: sets}); err != nil {
			return err
		}
	}
	return nil
}
