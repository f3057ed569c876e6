package main

import (
	"fmt"
	"log"
	"math"
	"slices"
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
	return fmt.Errorf("no two of %d warm-up runs of %s agree: the machine is too busy", maxWarmUps, name)
}

// warmUpAll gives each contender its turn: each takes paths through the broker that the others leave cold.
func warmUpAll[T fmt.Stringer](o options, run func(name string) (T, error), figure func(T) float64) error {
	if o.scale < 1 {
		return nil // Runs so short would never agree.
	}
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

func sorted[T any](runs []T, value func(T) float64) []float64 {
	values := make([]float64, len(runs))
	for i, run := range runs {
		values[i] = value(run)
	}
	slices.Sort(values)
	return values
}

func median[T any](runs []T, value func(T) float64) float64 {
	values := sorted(runs, value)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// peakMegabytes is the highest of all runs, rounded up.
func peakMegabytes(runs []throughput) (peak int64) {
	for _, run := range runs {
		peak = max(peak, (run.peakMemory+1e6-1)/1e6)
	}
	return peak
}
