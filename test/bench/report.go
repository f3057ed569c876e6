package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// results are the measured runs of each contender.
type results struct {
	throughput map[string][]throughput
	latency    map[string][]latency
}

var targets = []struct {
	contender string
	speedup   float64
	megabytes int64
}{{sidecarName, 2, 400}, {embeddedName, 3, 200}}

const targetLatencyRatio = 0.5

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

func p50(l latency) float64 { return millis(l.p50) }
func p99(l latency) float64 { return millis(l.p99) }

// peakMegabytes is the highest of all runs, rounded up.
func peakMegabytes(runs []throughput) (peak int64) {
	for _, run := range runs {
		peak = max(peak, (run.peakMemory+1e6-1)/1e6)
	}
	return peak
}

func verdict(met bool, format string, values ...any) string {
	if met {
		return fmt.Sprintf(format, values...) + ": met"
	}
	return fmt.Sprintf(format, values...) + ": **missed**"
}

func (r results) printTargets(w io.Writer) {
	speed := []string{"Throughput against hand-tuned Connect"}
	memory := []string{"Peak memory, all processes"}
	delay := []string{"p99 latency at 1,000 records/s against Connect on its default settings"}
	for _, target := range targets {
		speedCell, memoryCell, delayCell := "not run", "not run", "not run"
		if runs := r.throughput[target.contender]; len(runs) > 0 {
			peak := peakMegabytes(runs)
			memoryCell = verdict(peak <= target.megabytes, "%d MB (target %d MB)", peak, target.megabytes)
			if peer := r.throughput[connectName]; len(peer) > 0 {
				ratio := median(runs, throughput.rate) / median(peer, throughput.rate)
				speedCell = verdict(ratio >= target.speedup, "%.2fx (target %gx or more)", ratio, target.speedup)
			}
		}
		if runs, peer := r.latency[target.contender], r.latency[connectName]; len(runs) > 0 && len(peer) > 0 {
			ratio := median(runs, p99) / median(peer, p99)
			delayCell = verdict(ratio <= targetLatencyRatio, "%.2fx (target %gx or less)", ratio, targetLatencyRatio)
		}
		speed, memory, delay = append(speed, speedCell), append(memory, memoryCell), append(delay, delayCell)
	}
	printTable(w, []string{"", "Sidecar", "Embedded"}, speed, memory, delay)
}

func (r results) printDetails(w io.Writer) {
	var speeds, delays [][]string
	for _, name := range allContenders {
		if runs := r.throughput[name]; len(runs) > 0 {
			speeds = append(speeds, []string{
				name, fmt.Sprintf("%.0f", median(runs, throughput.rate)), spread("%.0f", sorted(runs, throughput.rate)),
				fmt.Sprint(peakMegabytes(runs)),
				fmt.Sprintf("%.2f", median(runs, func(t throughput) float64 { return t.micros(t.cpu.own) })),
				fmt.Sprintf("%.2f", median(runs, func(t throughput) float64 { return t.micros(t.cpu.kafka) })),
				fmt.Sprintf("%.2f", median(runs, func(t throughput) float64 { return t.micros(t.cpu.rabbitMQ) })),
			})
		}
		if runs := r.latency[name]; len(runs) > 0 {
			delays = append(delays, []string{
				name, fmt.Sprintf("%.1f", median(runs, p50)), fmt.Sprintf("%.1f", median(runs, p99)), spread("%.1f", sorted(runs, p99)),
			})
		}
	}
	printTable(w, []string{"Throughput (Connect hand-tuned)", "Records/s", "Range", "Peak MB", "Own CPU µs/record", "Kafka's", "RabbitMQ's"}, speeds...)
	printTable(w, []string{"Latency (Connect on its defaults)", "p50 ms", "p99 ms", "Range of p99"}, delays...)
}

func spread(format string, sorted []float64) string {
	return fmt.Sprintf(format+" to "+format, sorted[0], sorted[len(sorted)-1])
}

func printTable(w io.Writer, head []string, rows ...[]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(w, "\n| %s |\n|%s\n", strings.Join(head, " | "), strings.Repeat("---|", len(head)))
	for _, row := range rows {
		fmt.Fprintf(w, "| %s |\n", strings.Join(row, " | "))
	}
}
