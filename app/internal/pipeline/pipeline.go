package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// lanePoll is how often a source is asked for added lanes.
const lanePoll = 5 * time.Second

// Pipeline runs one loop for each lane of a source.
type Pipeline struct {
	Name   string
	Source Source
	// NewTransform may be nil.
	NewTransform func() Transform
	// One of NewSink and NewWorker is set. Their context ends with the session.
	NewSink   func(context.Context, *Session) (Sink, error)
	NewWorker func(context.Context, *Session) (Worker, error)
	// NewDeadLetter makes the sink of records whose Fault is set. If it is nil, such a record stops
	// its partition, unless SkipBadRecords is set.
	NewDeadLetter  func(*Session) Sink
	SkipBadRecords bool
	// HasNoDeadLetterSetting keeps an error from advising one.
	HasNoDeadLetterSetting bool
	Store                  Store
	// Controls may be nil.
	Controls ControlSource
	Budget   *Budget
	Log      *slog.Logger
	// ContinueAtGap passes over records that the source has lost.
	ContinueAtGap bool
	// UntilEnd ends each lane once what it held at the start is committed, or once it stops.
	UntilEnd bool
	// CommitPeriod is the least time between a lane's commits while it has no backlog.
	// PartitionRetry is how soon a Divisible lane tries a stopped partition again. Zero means the default.
	CommitPeriod, PartitionRetry time.Duration

	mu      sync.Mutex
	listing progress
	lanes   []*lane

	debt      debt
	observers atomic.Pointer[[]Observer]
}

// Run returns when ctx has ended and the lanes have drained. Only UntilEnd makes it return sooner
// or give an error. The caller closes the Source.
func (p *Pipeline) Run(ctx context.Context) error {
	var running sync.WaitGroup
	err := p.discover(ctx, &running)
	running.Wait()
	for _, l := range p.lanes {
		err = errors.Join(err, l.result)
	}
	if !p.UntilEnd {
		return nil
	}
	return err
}

func (p *Pipeline) discover(ctx context.Context, running *sync.WaitGroup) error {
	started := map[string]bool{}
	for failures := 0; ; {
		found, err := p.Source.Lanes(ctx)
		if ctx.Err() != nil {
			return errInterrupted
		}
		for _, source := range found {
			if !started[source.Name()] {
				started[source.Name()] = true
				l := p.addLane(source)
				running.Go(func() { l.result = l.run(ctx) })
			}
		}
		wait := lanePoll
		if err == nil {
			failures = 0
			p.listing.set(Running)
		} else {
			wait = retryWait(failures, err)
			failures++
			p.listing.fail(p.Log, err)
		}
		if p.UntilEnd && (err == nil || needsPerson(err)) {
			return err
		}
		if !sleep(ctx, wait) {
			return errInterrupted
		}
	}
}

func (p *Pipeline) addLane(source Lane) *lane {
	l := &lane{
		pipeline: p, source: source,
		scope: p.Scope(source),
		log:   p.Log.With("partition", source.Name()),
	}
	l.badRecordLog.Interval = time.Second
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lanes = append(p.lanes, l)
	return l
}
