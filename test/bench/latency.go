package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/test/replica"
)

const (
	sendInterval  = time.Millisecond
	warmUpOrders  = 5_000
	sampledOrders = 10_000
	latencyGoal   = 0.5
)

func init() { addJob("latency", compareLatency) }

// compareLatency gives Connect its default settings, on which it is quicker than hand-tuned.
func compareLatency(ctx context.Context, a *arena, o options) (rows []row, err error) {
	peer, err := a.warmPeer(ctx, o)
	if err != nil {
		return nil, err
	}
	contenders := map[string]contender{connectName: connect{worker: peer}, sidecarName: sluice{replica.Sidecar, a}, embeddedName: sluice{replica.Embedded, a}}
	run := func(name string) (latency, error) { return a.measureLatency(ctx, contenders[name]) }
	o.contenders = []string{connectName, sidecarName, embeddedName}
	if err := warmUpAll(o, run, p50); err != nil {
		return nil, err
	}
	runs, err := alternate(o, run)
	if err != nil {
		return nil, err
	}
	describe := func(runs []latency) string {
		return fmt.Sprintf("%.1f ms (p50 %.1f)", median(runs, p99), median(runs, p50))
	}
	for _, mode := range o.contenders[1:] {
		ratio := median(runs[mode], p99) / median(runs[connectName], p99)
		rows = append(rows, row{
			job: "p99 latency at 1,000 records/s, " + mode, ours: describe(runs[mode]), beside: "Connect on its defaults", theirs: describe(runs[connectName]),
			result: fmt.Sprintf("%.2fx", ratio), goal: fmt.Sprintf("%gx or less", latencyGoal), met: ratio <= latencyGoal,
		})
	}
	return rows, nil
}

func p50(l latency) float64 { return millis(l.p50) }
func p99(l latency) float64 { return millis(l.p99) }

// latency is the result of a run, from publishing to arrival at a read-committed consumer.
type latency struct{ p50, p99 time.Duration }

func (l latency) String() string {
	return fmt.Sprintf("p50 %.1f ms, p99 %.1f ms", millis(l.p50), millis(l.p99))
}

func millis(d time.Duration) float64 { return d.Seconds() * 1e3 }

func (a *arena) measureLatency(ctx context.Context, c contender) (_ latency, err error) {
	stream := a.newName()
	p, err := newPublisher(a.RabbitMQ.StreamAddr(), stream)
	if err != nil {
		return latency{}, err
	}
	defer p.env.Close()
	t, err := createTopic(ctx, a.Kafka.Brokers(), a.newName())
	if err != nil {
		return latency{}, err
	}
	defer func() { err = errors.Join(err, t.remove(ctx)) }()
	j, err := c.start(ctx, stream, t.name)
	if err != nil {
		return latency{}, err
	}
	delays, err := sendPaced(ctx, p, t)
	if err != nil {
		err = j.explain(err)
	}
	if err = errors.Join(err, j.stop(ctx)); err != nil {
		return latency{}, err
	}
	delays = slices.Sorted(slices.Values(delays[warmUpOrders:]))
	return latency{p50: delays[len(delays)/2], p99: delays[len(delays)*99/100]}, nil
}

// sendPaced gives the time that each order took to reach the topic.
func sendPaced(ctx context.Context, p *publisher, t *topic) (delays []time.Duration, _ error) {
	const count = warmUpOrders + sampledOrders
	sent, arrived := make([]time.Time, count), make([]time.Time, count)
	group, ctx := errgroup.WithContext(ctx)
	flowing := make(chan struct{})
	markFlowing := sync.OnceFunc(func() { close(flowing) })
	group.Go(func() error {
		defer markFlowing()
		return t.audit(ctx, plainOrders(count), func(n int, at time.Time) {
			arrived[n] = at
			markFlowing()
		})
	})
	group.Go(func() error {
		// The first order goes ahead, so that the contender's start builds no backlog.
		if err := p.send(ctx, 0, 1); err != nil {
			return err
		}
		<-flowing
		start := time.Now()
		for n := 1; n < count; n++ {
			time.Sleep(time.Until(start.Add(time.Duration(n) * sendInterval)))
			sent[n] = time.Now()
			if err := p.send(ctx, n, n+1); err != nil {
				return err
			}
		}
		return nil
	})
	err := group.Wait()
	for n := range count {
		delays = append(delays, arrived[n].Sub(sent[n]))
	}
	return delays, err
}
