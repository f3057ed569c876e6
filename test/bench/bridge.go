package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"sluice/test/replica"
)

const (
	connectName  = "connect"
	sidecarName  = string(replica.Sidecar)
	embeddedName = string(replica.Embedded)
	restName     = "rest"
	ceilingName  = "brokers alone"

	tunedConnect = "Hand-tuned Connect"
	bridgeGoal   = 2
	// ceilingGoal takes the place of bridgeGoal where the brokers are the limit.
	ceilingGoal = 0.85
)

func init() {
	for part, all := range workloads {
		addJob(part, func(ctx context.Context, a *arena, o options) (rows []row, err error) {
			for _, w := range all {
				if !o.only.MatchString(w.name) {
					continue
				}
				w.records = max(o.scaled(w.records), w.streams, 10*partitions)
				log.Print(w.name)
				more, failure := a.compareOn(ctx, o, w)
				if rows = append(rows, more...); failure != nil {
					err = errors.Join(err, fmt.Errorf("%s: %w", w.name, failure))
				}
			}
			return rows, err
		})
	}
}

// contest is the contenders on one workload's streams.
type contest struct {
	*arena
	workload   workload
	stream     string
	contenders map[string]contender
	sample     *sample // from the first embedded run
}

func (a *arena) newContest(ctx context.Context, o options, w workload) (c *contest, err error) {
	c = &contest{arena: a, workload: w, contenders: map[string]contender{
		sidecarName: bridge{sluice{replica.Sidecar, a}, w}, embeddedName: bridge{sluice{replica.Embedded, a}, w}, restName: restSluice{a},
	}}
	peer, err := a.warmPeer(ctx, o)
	if err != nil {
		return nil, err
	}
	c.contenders[connectName] = connect{peer, a.handTuned(w)}
	c.stream, err = a.fillAll(ctx, w)
	return c, err
}

func (c *contest) run(ctx context.Context, name string) (throughput, error) {
	var inspect func(*topic) error
	switch {
	case name == ceilingName:
		return c.measureCeiling(ctx, c.stream, c.workload, c.sample)
	case name == embeddedName && c.sample == nil:
		c.sample = new(sample)
		inspect = func(t *topic) error { return c.sample.take(ctx, t) }
	}
	return c.measure(ctx, c.contenders[name], c.stream, c.workload, inspect)
}

func (c *contest) close() error { return c.deleteStreams(c.workload.streamNames(c.stream)) }

// compareOn has no warm-up of its own: the median leaves out a first run on code that the JVM has yet to compile.
func (a *arena) compareOn(ctx context.Context, o options, w workload) (rows []row, err error) {
	c, err := a.newContest(ctx, o, w)
	if err != nil {
		return nil, err
	}
	o.contenders = []string{connectName, sidecarName, embeddedName, ceilingName}
	runs, err := alternate(o, func(name string) (throughput, error) { return c.run(ctx, name) })
	if err = errors.Join(err, c.close()); err != nil {
		return nil, err
	}
	for _, mode := range []string{sidecarName, embeddedName} {
		r := bridgeRow(w.name+", "+mode, runs, mode, bridgeGoal)
		if ceiling := median(runs[ceilingName], throughput.rate); !r.met && median(runs[mode], throughput.rate) >= ceilingGoal*ceiling {
			r.met, r.goal = true, fmt.Sprintf("%.0f%% of the ceiling", 100*ceilingGoal)
		}
		rows = append(rows, r)
	}
	return rows, nil
}

func bridgeRow(job string, runs map[string][]throughput, name string, goal float64) row {
	r := rateRow(job, runs[name], tunedConnect, runs[connectName], goal)
	ceiling := median(runs[ceilingName], throughput.rate)
	r.result += fmt.Sprintf("; %.0f%% of %s", 100*median(runs[name], throughput.rate)/ceiling, perSecond(ceiling))
	return r
}
