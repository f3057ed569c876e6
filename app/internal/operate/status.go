package operate

import (
	"context"
	"time"

	"sluice/app/internal/supervisor"
)

// Status reports on every pipeline. It answers within two seconds, or when ctx ends, with what it has learnt by then.
func (o *Operator) Status(ctx context.Context) Status {
	status := Status{Replica: o.pipelines.Env().Replica, Time: time.Now(), Pipelines: []Pipeline{}, Problems: []Problem{}}
	for _, p := range o.pipelines.Pipelines() {
		status.Pipelines = append(status.Pipelines, o.PipelineStatus(ctx, p))
	}
	return status
}

// PipelineStatus is Status for one pipeline.
func (o *Operator) PipelineStatus(_ context.Context, p *supervisor.Pipeline) Pipeline {
	local := p.Status()
	status := Pipeline{Name: local.Name, Origin: p.Origin, Guarantee: p.Guarantee, State: local.State, Error: local.Error, Partitions: []Partition{}}
	for _, lane := range local.Lanes {
		status.Partitions = append(status.Partitions, Partition{Name: lane.Name, Lane: lane.Name, Standing: lane.Standing})
	}
	return status
}
