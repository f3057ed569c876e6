package main

import (
	"context"
	"fmt"
)

// row compares sluice with a peer or a stated baseline, from the same run.
type row struct {
	job, beside string
	// ours and theirs are medians with their units, and result is the figure that the goal is about.
	ours, theirs, result string
	// goal is empty in a row that only informs.
	goal string
	met  bool
	// micros is sluice's CPU time for a record or call, and megabytes its peak memory. Zero is left blank.
	micros    float64
	megabytes int64
}

// rateRow compares two rates. A goal of zero is none.
func rateRow(job string, ours []throughput, beside string, theirs []throughput, goal float64) row {
	ratio := median(ours, throughput.rate) / median(theirs, throughput.rate)
	r := row{
		job: job, beside: beside, ours: perSecond(median(ours, throughput.rate)), theirs: perSecond(median(theirs, throughput.rate)),
		result: fmt.Sprintf("%.2fx", ratio), met: ratio >= goal,
		micros: median(ours, throughput.ownMicros), megabytes: peakMegabytes(ours),
	}
	if goal > 0 {
		r.goal = fmt.Sprintf("%gx", goal)
	}
	return r
}

func perSecond(rate float64) string {
	if rate >= 10_000 {
		return fmt.Sprintf("%.0fk/s", rate/1000)
	}
	return fmt.Sprintf("%.0f/s", rate)
}

// comparison measures one job, with sluice and its peer taking turns.
type comparison func(ctx context.Context, a *arena, o options) ([]row, error)

var jobs = map[string]comparison{}

// addJob makes a comparison one of the -parts.
func addJob(part string, c comparison) { jobs[part] = c }

// scaled applies -scale to a job's size.
func (o options) scaled(n int) int { return max(1, int(float64(n)*o.scale)) }
