package operate

import (
	"context"
	"errors"
	"time"

	"sluice/app/internal/assemble"
	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/supervisor"
)

const (
	spansAtOnce  = 8
	progressTick = 250 * time.Millisecond
)

// Progress is how far a replay or a redrive has come. The last one is Finished or has an Error.
type Progress struct {
	// Done of Total offsets are passed, by this run or an earlier one.
	Done  int64 `json:"done"`
	Total int64 `json:"total"`
	// Records and BadRecords are this run's.
	Records    int64 `json:"records"`
	BadRecords int64 `json:"badRecords"`
	// Waiting is an outage that is being waited out.
	Waiting  string `json:"waiting,omitempty"`
	Finished bool   `json:"finished,omitempty"`
	Error    string `json:"error,omitempty"`
}

// job runs a stage over spans in place of its source. It is a pipeline.Source.
type job struct {
	stage *pipeline.Pipeline
	spans map[string]*span
	// lane may wrap each span.
	lane func(*span) pipeline.Lane
	// explain may reword why the job stopped.
	explain func(error) error
}

// rebuild assembles a job's own copy of a pipeline.
func (o *Operator) rebuild(ctx context.Context, p *supervisor.Pipeline, settings *config.Pipeline) (*assemble.Assembly, error) {
	env := p.Env
	env.Log = o.pipelines.Env().Log // Build adds the pipeline's name, which a JSON log must not have twice.
	return assemble.Build(ctx, settings, env)
}

// newJob stores positions under a name that no pipeline can have.
func newJob(stage *pipeline.Pipeline, purpose string, spans []*span) *job {
	j := &job{stage: stage, spans: map[string]*span{}, lane: func(s *span) pipeline.Lane { return s }, explain: func(err error) error { return err }}
	turns := make(chan struct{}, spansAtOnce)
	for _, s := range spans {
		if s.start < s.end {
			s.turns, j.spans[s.name] = turns, s
		}
	}
	stage.Name, stage.Log = jobName(stage.Name, purpose), stage.Log.With("job", purpose)
	stage.Source, stage.UntilEnd = j, true
	return j
}

func jobName(pipelineName, purpose string) string { return pipelineName + "+" + purpose }

func (j *job) Lanes(context.Context) (lanes []pipeline.Lane, _ error) {
	for _, s := range j.spans {
		lanes = append(lanes, j.lane(s))
	}
	return lanes, nil
}

func (*job) Close() {}

// run ends the job if a report cannot be sent. How the job ended is in the last report.
func (j *job) run(ctx context.Context, report func(Progress) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	result := make(chan error, 1)
	go func() { result <- j.stage.Run(ctx) }()
	ticks := time.NewTicker(progressTick)
	defer ticks.Stop()
	for {
		if err := report(j.progress()); err != nil {
			cancel(err)
		}
		select {
		case <-ticks.C:
		case err := <-result:
			last := j.progress()
			if last.Waiting, last.Finished = "", err == nil; err != nil {
				last.Error = errors.Join(j.explain(err), context.Cause(ctx)).Error()
			}
			return report(last)
		}
	}
}

func (j *job) progress() (p Progress) {
	for _, s := range j.spans {
		p.Total += s.end - s.start
	}
	for _, lane := range j.stage.Status().Lanes {
		s := j.spans[lane.Name]
		p.Done += min(max(lane.Offsets[s.name], s.start), s.end) - s.start
		p.Records, p.BadRecords = p.Records+lane.Records, p.BadRecords+lane.BadRecords
		if lane.State == pipeline.Retrying {
			p.Waiting = lane.Error
		}
	}
	return p
}
