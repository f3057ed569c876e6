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

// warmUp repeats a run until the figures of two in a row agree.
func warmUp[T fmt.Stringer](name string, run func(name string) (T, error), figure func(T) float64) error {
	previous := 0.0
	for range maxWarmUps {
		result, err := run(name)
		if err != nil {
			return fmt.Errorf("warming up %s: %w", name, err)
		}
		log.Printf("warm-up, %s: %s", name, result)
		if math.Abs(figure(result)-previous) <= agreement*figure(result) {
			return nil
		}
		previous = figure(result)
	}
	return fmt.Errorf("no two of %d warm-up runs of %s agree: the machine is too busy, or -records too small", maxWarmUps, name)
}

// warmUpAll gives each contender its turn: each takes paths through the broker that the others leave cold.
func warmUpAll[T fmt.Stringer](o options, run func(name string) (T, error), figure func(T) float64) error {
	for _, name := range o.contenders {
		if err := warmUp(name, run, figure); err != nil {
			return err
		}
	}
	return nil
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
	if err := warmUpAll(o, run, throughput.rate); err != nil {
		return nil, err
	}
	return alternate(o, run)
}

func (a *arena) compareLatency(ctx context.Context, o options, contenders map[string]contender) (map[string][]latency, error) {
	run := func(name string) (latency, error) { return a.measureLatency(ctx, contenders[name]) }
	if err := warmUpAll(o, run, p50); err != nil {
		return nil, err
	}
	return alternate(o, run)
}
