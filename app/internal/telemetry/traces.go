package telemetry

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/app/internal/supervisor"
)

const (
	// maxPassages may wait for their commit or for the exporter. Further ones are dropped and counted.
	maxPassages = 64 << 10
	// maxContextBytes is the least that W3C asks to be carried of a tracestate.
	maxContextBytes = 512
)

// passage is one sampled record on its way to a commit.
type passage struct {
	parent, state string
	pipeline      string
	origin        *record.Origin
	offset        int64
	// number counts the records that the lane's sink took before this one.
	number     int64
	start, end time.Time
	failed     bool
}

// Traces makes a span for each record that comes with a sampled trace context. A lane's loop only
// takes notes: another goroutine makes the spans, so that a slow collector slows no pipeline.
type Traces struct {
	// Dropped counts the sampled records that got no span.
	Dropped prometheus.Counter

	tracer   trace.Tracer
	passages atomic.Int64
	ended    chan []passage
	done     chan struct{}
}

// NewTraces gives Traces that the caller must close.
func NewTraces(provider trace.TracerProvider) *Traces {
	t := &Traces{
		Dropped: prometheus.NewCounter(prometheus.CounterOpts{Name: "sluice_spans_dropped_total", Help: "Sampled records that got no span, because too many were waiting."}),
		tracer:  provider.Tracer("sluice"),
		// Each item holds at least one passage, so a send never waits.
		ended: make(chan []passage, maxPassages), done: make(chan struct{}),
	}
	go func() {
		defer close(t.done)
		for passages := range t.ended {
			for i := range passages {
				t.emit(&passages[i])
			}
			t.passages.Add(-int64(len(passages)))
		}
	}()
	return t
}

// Watch is for supervisor.Watch.
func (t *Traces) Watch(p *supervisor.Pipeline) (stop func()) {
	var tracers []*stageTracer
	for _, stage := range p.Stages {
		tracer := t.newStageTracer(p.Settings.Name)
		stage.Observe(tracer)
		tracers = append(tracers, tracer)
	}
	return func() {
		for _, tracer := range tracers {
			tracer.abandon()
		}
	}
}

// Close waits, until ctx ends, for the provider to have all spans. The pipelines must have been closed.
func (t *Traces) Close(ctx context.Context) {
	close(t.ended)
	select {
	case <-t.done:
	case <-ctx.Done():
	}
}

func (t *Traces) emit(p *passage) {
	parent := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": p.parent, "tracestate": p.state})
	if !trace.SpanContextFromContext(parent).IsValid() {
		return
	}
	_, span := t.tracer.Start(parent, "process "+p.origin.Name, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithTimestamp(p.start), trace.WithAttributes(
		attribute.String("messaging.operation.type", "process"), attribute.String("messaging.destination.name", p.origin.Name),
		attribute.String("sluice.pipeline", p.pipeline), attribute.String("sluice.partition", p.origin.Partition), attribute.Int64("sluice.offset", p.offset),
	))
	if p.failed {
		span.SetStatus(codes.Error, "its commit was not confirmed")
	}
	span.End(trace.WithTimestamp(p.end))
}

// stageTracer is the pipeline.Observer of one loop.
type stageTracer struct {
	traces   *Traces
	pipeline string
	lanes    sync.Map // a *laneTrail by name, which only that lane's loop uses
}

type laneTrail struct {
	taken int64
	open  []passage
}

func (t *Traces) newStageTracer(pipelineName string) *stageTracer {
	return &stageTracer{traces: t, pipeline: pipelineName}
}

func (s *stageTracer) trail(lane string) *laneTrail {
	trail, ok := s.lanes.Load(lane)
	if !ok {
		trail, _ = s.lanes.LoadOrStore(lane, new(laneTrail))
	}
	return trail.(*laneTrail)
}

func (s *stageTracer) Took(lane string, records []record.Record) {
	trail := s.trail(lane)
	var now time.Time
	for i := range records {
		r := &records[i]
		found := traceContextOf(r)
		if !found.isSampled() || len(found.parent) > maxContextBytes {
			continue
		}
		if s.traces.passages.Add(1) > maxPassages {
			s.traces.passages.Add(-1)
			s.traces.Dropped.Inc()
			continue
		}
		if now.IsZero() {
			now = time.Now()
		}
		if len(found.state) > maxContextBytes {
			found.state = nil
		}
		trail.open = append(trail.open, passage{
			parent: string(found.parent), state: string(found.state), pipeline: s.pipeline,
			origin: r.Origin, offset: r.Offset, number: trail.taken + int64(i), start: now,
		})
	}
	trail.taken += int64(len(records))
}

func (s *stageTracer) Committed(lane string, commit *pipeline.Commit) {
	trail := s.trail(lane)
	end := trail.taken - commit.Behind
	s.finish(trail, end-commit.Records, end)
}

// finish ends the passages before the record numbered end. Those before first belong to a commit that failed.
func (s *stageTracer) finish(trail *laneTrail, first, end int64) {
	count := slices.IndexFunc(trail.open, func(p passage) bool { return p.number >= end })
	if count < 0 {
		count = len(trail.open)
	}
	if count == 0 {
		return
	}
	ended, now := trail.open[:count:count], time.Now()
	for i := range ended {
		ended[i].end, ended[i].failed = now, ended[i].number < first
	}
	trail.open = trail.open[count:]
	s.traces.ended <- ended
}

func (s *stageTracer) abandon() {
	for _, value := range s.lanes.Range {
		trail := value.(*laneTrail)
		s.finish(trail, trail.taken, trail.taken)
	}
}
