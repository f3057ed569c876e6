package operate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/supervisor"
)

// Status reports on every pipeline. It answers within two seconds, or when ctx ends, with what it has learnt by then.
func (o *Operator) Status(ctx context.Context) Status {
	return o.statusOf(ctx, o.pipelines.Pipelines())
}

// FreshStatus is Status without answers from before the call.
func (o *Operator) FreshStatus(ctx context.Context) Status {
	for _, p := range o.pipelines.Pipelines() {
		o.surveyOf(p).outdate()
	}
	return o.Status(ctx)
}

// StatusOf is Status with one pipeline, or with all for an empty name.
func (o *Operator) StatusOf(ctx context.Context, name string) (Status, error) {
	if name == "" {
		return o.Status(ctx), nil
	}
	p, err := o.find(name)
	if err != nil {
		return Status{}, err
	}
	return o.statusOf(ctx, []*supervisor.Pipeline{p}), nil
}

// PipelineStatus is Status for one pipeline.
func (o *Operator) PipelineStatus(ctx context.Context, p *supervisor.Pipeline) Pipeline {
	return o.statusOf(ctx, []*supervisor.Pipeline{p}).Pipelines[0]
}

func (o *Operator) statusOf(ctx context.Context, all []*supervisor.Pipeline) Status {
	surveys, rounds := make([]*survey, len(all)), make([]*round, len(all))
	for i, p := range all {
		surveys[i] = o.surveyOf(p)
		rounds[i] = surveys[i].refresh(o.life)
	}
	for _, r := range rounds {
		r.await(ctx)
	}
	status := Status{Replica: o.pipelines.Env().Replica, Time: time.Now(), Pipelines: make([]Pipeline, len(all)), Problems: []Problem{}}
	// With an ended context the controls are those in memory, or none.
	ended, end := context.WithCancel(ctx)
	end()
	for i, p := range all {
		controls, _ := p.Controls(ended)
		status.Pipelines[i] = describe(p)
		status.Pipelines[i].fill(p.Status().Status, controls, surveys[i].findings(rounds[i]), status.Replica)
	}
	problems := o.pipelines.Problems()
	for _, origin := range slices.Sorted(maps.Keys(problems)) {
		status.Problems = append(status.Problems, Problem{origin, problems[origin]})
	}
	return status
}

func describe(p *supervisor.Pipeline) Pipeline {
	about := Pipeline{Name: p.Settings.Name, Origin: p.Origin, Guarantee: p.Guarantee, Dormant: p.Dormant(), Partitions: []Partition{}}
	about.Source, about.Sink = p.Settings.Source.Kind(), p.Settings.Sink.Kind()
	if dead := p.Settings.DeadLetter; dead != nil {
		about.DeadLetter = dead.Topic
	}
	return about
}

// fill joins this replica's view with the other owners' and the brokers'.
func (p *Pipeline) fill(local pipeline.Status, controls pipeline.Controls, found findings, replica string) {
	p.Paused, p.Error, p.Unknown, p.State = controls.Paused, local.Error, found.unknown, pipeline.Running
	unseen := pipeline.Starting
	if p.Paused || p.Dormant {
		p.State, unseen = pipeline.Paused, pipeline.Paused
	}
	if local.Error != "" || len(local.Lanes) == 0 {
		p.State = p.State.Worse(local.State)
	}
	lanes := map[string]pipeline.LaneStatus{}
	for name := range found.lanes {
		lanes[name] = pipeline.LaneStatus{Rest: pipeline.Standing{State: unseen}}
	}
	for _, lane := range local.Lanes {
		lanes[lane.Name] = lane
	}
	for name, lane := range lanes {
		report := reportOf(lane, replica)
		if other, ok := found.others[name]; ok && report.Owner == "" && report.Error == "" && other.Owner != replica {
			report = other
		}
		p.Records, p.Bytes, p.BadRecords = p.Records+report.Records, p.Bytes+report.Bytes, p.BadRecords+report.BadRecords
		facts := found.lanes[name]
		if facts.lane != nil && facts.positions.offsets == nil && owns(lane) {
			facts.positions = answer{lane.Offsets, time.Now()}
		}
		for _, partition := range facts.partitions(name, lane, report) {
			p.add(facts.row(partition, name, report, controls))
		}
	}
	slices.SortFunc(p.Partitions, func(a, b Partition) int { return compareNames(a.Name, b.Name) })
}

func (p *Pipeline) add(row Partition) {
	p.State, p.Partitions = p.State.Worse(row.State), append(p.Partitions, row)
	if row.Lag != nil {
		p.Lag = cmp.Or(p.Lag, new(int64))
		*p.Lag += *row.Lag
	}
}

// partitions names those of a lane. A lane stands in for them while it has none and is not healthy.
func (f *laneFacts) partitions(lane string, local pipeline.LaneStatus, report laneReport) []string {
	_, divisible := f.lane.(pipeline.Divisible)
	if !divisible && (f.lane != nil || len(local.Offsets) == 0) {
		return []string{lane}
	}
	offsets := f.ends.offsets
	if offsets == nil {
		offsets = f.positions.offsets
	}
	if offsets == nil {
		offsets = local.Offsets
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(offsets)), maps.Keys(report.Held))
	if len(names) == 0 && (report.Error != "" || offsets == nil && !report.State.Healthy()) {
		return []string{lane}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (f *laneFacts) row(name, lane string, report laneReport, controls pipeline.Controls) Partition {
	row := Partition{
		Name: name, Lane: lane, Owner: report.Owner, Standing: report.Standing,
		Position: f.positions.of(name), End: f.ends.of(name), LastError: report.LastError, LastErrorAt: report.LastErrorAt,
	}
	if held, ok := report.Held[name]; ok {
		row.Standing = held
	}
	if row.State.Healthy() && (controls.Paused || slices.Contains(controls.PausedPartitions, name)) {
		row.State = pipeline.Paused
	}
	if row.State == pipeline.Running {
		row.WaitsOn = report.WaitsOn
	}
	if row.Position != nil && row.End != nil {
		// The two are read at different moments.
		if row.Lag = new(max(*row.End-*row.Position, 0)); *row.Lag > 0 {
			row.OldestWaitingSeconds = f.oldest[name].ageAt(*row.Position)
		}
	}
	return row
}

// compareNames puts orders-2 before orders-10.
func compareNames(a, b string) int {
	split := func(name string) (string, int32) {
		if topic, number, ok := config.SplitPartition(name); ok {
			return topic, number
		}
		return name, -1
	}
	topicA, numberA := split(a)
	topicB, numberB := split(b)
	return cmp.Or(cmp.Compare(topicA, topicB), cmp.Compare(numberA, numberB))
}
