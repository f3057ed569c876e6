package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// row compares sluice with a peer or a stated baseline, from the same run.
type row struct {
	job, beside string
	// ours and theirs are medians with their units, and result is the figure that the goal is about.
	ours, theirs, result, goal string
	met                        bool
}

// comparison measures one job beyond the bridge, with sluice and its peer taking turns.
type comparison func(ctx context.Context, a *arena, o options) ([]row, error)

var jobs = map[string]comparison{}

// addJob makes a comparison one of the -parts.
func addJob(part string, c comparison) { jobs[part] = c }

// scaled applies -scale to a job's size.
func (o options) scaled(n int) int { return max(1, int(float64(n)*o.scale)) }

// runJobs goes on after a job that fails, so that one failure does not cost the others' figures.
func (a *arena) runJobs(ctx context.Context, o options) (err error) {
	parts := slices.DeleteFunc(slices.Clone(o.parts), func(part string) bool { return jobs[part] == nil })
	if len(parts) > 0 {
		fmt.Print("\n| Job | sluice | Beside | Its figure | Result | Goal | Met |\n|---|---|---|---|---|---|---|\n")
	}
	for _, part := range parts {
		rows, failure := jobs[part](ctx, a, o)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", part, failure))
		}
		for _, r := range rows {
			met := map[bool]string{true: "yes", false: "**no**"}[r.met]
			fmt.Printf("| %s | %s | %s | %s | %s | %s | %s |\n", r.job, r.ours, r.beside, r.theirs, r.result, r.goal, met)
		}
	}
	return err
}
