package main

import (
	"context"
	"fmt"
	"log"
	"math"
)

const (
	// agreement is how near two warm-up runs must be, as a share of the later one.
	agreement  = 0.1
	maxWarmUps = 10
)

// warmUp repeats a run until two in a row agree.
func warmUp(name string, run func() (throughput, error)) error {
	previous := 0.0
	for range maxWarmUps {
		result, err := run()
		if err != nil {
			return fmt.Errorf("warming up %s: %w", name, err)
		}
		log.Printf("warm-up, %s: %s", name, result)
		if math.Abs(result.rate()-previous) <= agreement*result.rate() {
			return nil
		}
		previous = result.rate()
	}
	return fmt.Errorf("no two of %d warm-up runs of %s agree: the machine is too busy, or -records too small", maxWarmUps, name)
}

// alternate runs each contender once a round.
func alternate[T fmt.Stringer](o options, run func(name string) (T, error)) (map[string][]T, error) {
	all := map[string][]T{}
	for round := range o.rounds {
		for _, name := range o.contenders {
			result, err := run(name)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			log.Printf("round %d, %s: %s", round+1, name, result)
			all[name] = append(all[name], result)
		}
	}
	return all, nil
}

func (a *arena) compareThroughput(ctx context.Context, o options, contenders map[string]contender) (map[string][]throughput, error) {
	stream := a.newName()
	log.Printf("filling a stream with %d records", o.records)
	if err := fill(ctx, a.RabbitMQ.StreamAddr(), stream, o.records); err != nil {
		return nil, err
	}
	run := func(name string) (throughput, error) {
		return a.measureThroughput(ctx, contenders[name], stream, o.records, o.least)
	}
	// Only the JVMs need this, since sluice starts afresh. Connect comes first if it takes part.
	first := o.contenders[0]
	if err := warmUp(first, func() (throughput, error) { return run(first) }); err != nil {
		return nil, err
	}
	return alternate(o, run)
}

func (a *arena) compareLatency(ctx context.Context, o options, contenders map[string]contender) (map[string][]latency, error) {
	run := func(name string) (latency, error) { return a.measureLatency(ctx, contenders[name]) }
	// Small transactions take paths through the JVMs that a backlog leaves cold.
	for _, name := range o.contenders {
		result, err := run(name)
		if err != nil {
			return nil, fmt.Errorf("warming up %s: %w", name, err)
		}
		log.Printf("warm-up, %s: %s", name, result)
	}
	return alternate(o, run)
}
