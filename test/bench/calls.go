package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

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

// removeTogether waits for the broker only once.
func removeTogether(ctx context.Context, topics ...*topic) error {
	var group errgroup.Group
	for _, t := range topics {
		group.Go(func() error { return t.remove(ctx) })
	}
	return group.Wait()
}
