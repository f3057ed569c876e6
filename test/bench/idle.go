package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"

	"sluice/test/replica"
)

func init() { addJob("idle", measureIdle) }

const (
	idleConnectors = 200
	idleMegabytes  = 400
	idleStart      = 10 * time.Second
	// idleWatch is how long a started process is left alone before its peak is read.
	idleWatch = 10 * time.Second
)

type idleRun struct {
	start time.Duration
	peak  int64
}

func (r idleRun) String() string { return fmt.Sprintf("%.1f s, %d MB", r.start.Seconds(), r.peak/1e6) }

// measureIdle makes connectors over REST, each on an empty stream of its own, and then starts sluice anew.
func measureIdle(ctx context.Context, a *arena, o options) (_ []row, err error) {
	count, state := o.scaled(idleConnectors), a.newName()
	target, err := createTopic(ctx, a.Kafka.Brokers(), a.newName())
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, target.remove(ctx)) }()
	run := func(prepare func(*replica.Replica) error) (result idleRun, err error) {
		began := time.Now()
		r, err := a.restReplica(ctx, state)
		if err != nil {
			return result, err
		}
		defer r.Stop()
		if err := prepare(r); err != nil {
			return result, err
		}
		if err := idleAwait(ctx, r, count); err != nil {
			return result, err
		}
		result.start = time.Since(began)
		if err := pause(ctx, idleWatch); err != nil {
			return result, err
		}
		result.peak, err = r.PeakMemory()
		return result, err
	}
	first, err := run(func(r *replica.Replica) error {
		rabbit, err := stream.NewEnvironment(stream.NewEnvironmentOptions().SetUri("rabbitmq-stream://guest:guest@" + a.RabbitMQ.StreamAddr() + "/"))
		if err != nil {
			return err
		}
		defer rabbit.Close()
		for n := 0; n < count && err == nil; n++ {
			name := a.newName()
			if err = rabbit.DeclareStream(name, stream.NewStreamOptions()); err == nil {
				err = (&worker{Process: r.App, url: r.URL}).put(ctx, name, a.restConnector(name, target.name))
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	o.contenders = []string{embeddedName}
	runs, err := alternate(o, func(string) (idleRun, error) { return run(func(*replica.Replica) error { return nil }) })
	if err != nil {
		return nil, err
	}
	seconds := median(runs[embeddedName], func(r idleRun) float64 { return r.start.Seconds() })
	megabytes := slices.Max(sorted(append(runs[embeddedName], first), func(r idleRun) float64 { return float64(r.peak) / 1e6 }))
	job, memory, start := fmt.Sprintf("%d idle connectors", count), fmt.Sprintf("%.0f MB", megabytes), fmt.Sprintf("%.1f s", seconds)
	return []row{
		{job: job + ": peak memory", ours: memory, result: memory, goal: fmt.Sprintf("under %d MB", idleMegabytes), met: megabytes < idleMegabytes},
		{job: job + ": from exec until all run", ours: start, result: start, goal: fmt.Sprintf("within %.0f s", idleStart.Seconds()), met: seconds <= idleStart.Seconds()},
	}, nil
}

// idleAwait waits until each stream is claimed and being read.
func idleAwait(ctx context.Context, r *replica.Replica, count int) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return r.App.WaitUntil(ctx, func(ctx context.Context) error {
		readiness, err := r.Readiness(ctx)
		running := slices.DeleteFunc(readiness.Partitions(), func(p replica.Partition) bool { return p.State != "running" })
		if err == nil && len(running) < count {
			err = errors.Join(fmt.Errorf("%d of %d streams are read", len(running), count), pause(ctx, 10*pollInterval))
		}
		return err
	})
}
