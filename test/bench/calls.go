package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dapr/components-contrib/metadata"
	"github.com/dapr/components-contrib/state"
	"golang.org/x/sync/errgroup"

	"sluice/components/kafkatxn"
	"sluice/test/replica"
	"sluice/test/stack"
)

// spend measures what a job uses while work runs, which counts its records.
func (a *arena) spend(j job, work func() (records int, _ error)) (result throughput, err error) {
	before, beforeErr := a.readCPU(j)
	start := time.Now()
	if result.records, err = work(); err != nil {
		return result, j.explain(err)
	}
	result.elapsed = time.Since(start)
	after, afterErr := a.readCPU(j)
	result.cpu.add(before, after)
	result.peakMemory, err = j.peakMemory()
	return result, errors.Join(err, beforeErr, afterErr)
}

// startDaprd runs a sidecar and its components for an app that is not sluice.
func (a *arena) startDaprd(ctx context.Context, mode replica.Mode, yaml string, args ...string) (job, error) {
	resources, err := replica.WriteResources(a.dir, yaml)
	if err != nil {
		return job{}, err
	}
	r, err := replica.Start(ctx, replica.Options{Mode: mode, Resources: resources, DaprdArgs: args})
	if err != nil {
		return job{}, err
	}
	r.App.Kill()
	processes := slices.DeleteFunc(r.Processes(), func(p *stack.Process) bool { return p == r.App })
	return job{processes: processes, replica: r, stop: func(context.Context) error {
		r.Stop()
		return nil
	}}, nil
}

// warmCommits has the broker compile its transactions' code. That takes thousands of commits,
// and a job with a few hundred a run would else share its processors with the compiler throughout.
func (a *arena) warmCommits(ctx context.Context, o options) error {
	const scopes, period = 16, 6 * time.Second
	store := kafkatxn.NewStore(kafkatxn.NewHost(slog.Default()))
	settings := map[string]string{"brokers": a.Kafka.Brokers(), "authType": "none", "topic": a.newName()}
	if err := store.Init(ctx, state.Metadata{Base: metadata.Base{Properties: settings}}); err != nil {
		return err
	}
	defer store.Close()
	_, err := callTogether(scopes, time.Duration(o.scaled(int(period))), func(scope int) error {
		return store.Set(ctx, &state.SetRequest{Key: fmt.Sprintf("{%d}", scope), Value: []byte("warm")})
	})
	return err
}

// callTogether has each caller make one call after another until the period is over, and counts them.
func callTogether(callers int, period time.Duration, call func(caller int) error) (int, error) {
	var calls atomic.Int64
	var group errgroup.Group
	end := time.Now().Add(period)
	for caller := range callers {
		group.Go(func() (err error) {
			for more := true; more; more = err == nil && time.Now().Before(end) {
				err = call(caller)
				calls.Add(1)
			}
			return err
		})
	}
	err := group.Wait()
	return int(calls.Load()), err
}

// removeTogether waits for the broker only once.
func removeTogether(ctx context.Context, topics ...*topic) error {
	var group errgroup.Group
	for _, t := range topics {
		group.Go(func() error { return t.remove(ctx) })
	}
	return group.Wait()
}
