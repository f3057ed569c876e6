package main

import (
	"context"
	"errors"
	"fmt"
)

const (
	headlinePart    = "headline"
	headlineRecords = 4_000_000
	// parity is the share of a rate that counts as the same: two runs differ by as much.
	parity = 1 - agreement

	// growthGoal is the most time that ten times the work may take, and memoryGrowthGoal the most memory.
	growthGoal       = 12
	memoryGrowthGoal = 1.25
)

var headlineGoals = []struct {
	mode      string
	speedup   float64
	megabytes int64
}{{sidecarName, 2, 400}, {embeddedName, 3, 200}}

func init() {
	addJob(headlinePart, compareHeadline)
	addJob("growth", compareGrowth)
}

func compareHeadline(ctx context.Context, a *arena, o options) (rows []row, err error) {
	c, err := a.newContest(ctx, o, plainOrders(o.scaled(headlineRecords)))
	if err != nil {
		return nil, err
	}
	o.contenders = []string{connectName, sidecarName, embeddedName, restName, ceilingName}
	runs, err := alternate(o, func(name string) (throughput, error) { return c.run(ctx, name) })
	if err = errors.Join(err, c.close()); err != nil {
		return nil, err
	}
	a.headline = runs
	for _, goal := range headlineGoals {
		rows = append(rows, bridgeRow("The bridge, "+goal.mode, runs, goal.mode, goal.speedup))
	}
	for _, goal := range headlineGoals {
		ours, theirs := peakMegabytes(runs[goal.mode]), peakMegabytes(runs[connectName])
		rows = append(rows, row{
			job: "Its memory, " + goal.mode, ours: fmt.Sprint(ours, " MB"), beside: tunedConnect, theirs: fmt.Sprint(theirs, " MB"),
			result: fmt.Sprintf("%.2fx", float64(ours)/float64(theirs)), goal: fmt.Sprint(goal.megabytes, " MB"), met: ours <= goal.megabytes,
		})
	}
	const job = "The bridge as a connector made over REST"
	return append(rows, bridgeRow(job, runs, restName, bridgeGoal), rateRow(job, runs[restName], "The same in YAML", runs[embeddedName], parity)), nil
}

// compareGrowth gives the embedded bridge ten times the records, and ten times the streams with as many records in each.
func compareGrowth(ctx context.Context, a *arena, o options) (rows []row, err error) {
	for _, few := range []workload{vary("records", 400_000, func(*workload) {}), vary("streams", 200_000, func(w *workload) { w.streams = 20 })} {
		few.records = o.scaled(few.records)
		many := few
		if many.records *= 10; few.streams > 1 {
			many.streams *= 10
		}
		contests := map[string]*contest{}
		for name, w := range map[string]workload{"few": few, "many": many} {
			if contests[name], err = a.newContest(ctx, o, w); err != nil {
				return rows, err
			}
		}
		o.contenders = []string{"few", "many"}
		runs, err := alternate(o, func(name string) (throughput, error) { return contests[name].run(ctx, embeddedName) })
		if err = errors.Join(err, contests["few"].close(), contests["many"].close()); err != nil {
			return rows, err
		}
		seconds := func(t throughput) float64 { return t.elapsed.Seconds() }
		long, short := median(runs["many"], seconds), median(runs["few"], seconds)
		more, less := peakMegabytes(runs["many"]), peakMegabytes(runs["few"])
		rows = append(rows, row{
			job: "Ten times the " + few.name, ours: fmt.Sprintf("%.2f s", long), beside: "A tenth of it", theirs: fmt.Sprintf("%.2f s", short),
			result: fmt.Sprintf("%.1fx", long/short), goal: fmt.Sprint(growthGoal, "x or less"), met: long <= growthGoal*short,
			micros: median(runs["many"], throughput.ownMicros), megabytes: more,
		})
		if few.streams == 1 {
			ratio := float64(more) / float64(less)
			rows = append(rows, row{
				job: "Memory behind ten times the backlog", ours: fmt.Sprint(more, " MB"), beside: "A tenth of it", theirs: fmt.Sprint(less, " MB"),
				result: fmt.Sprintf("%.2fx", ratio), goal: fmt.Sprint(memoryGrowthGoal, "x or less"), met: ratio <= memoryGrowthGoal,
			})
		}
	}
	return rows, nil
}
