package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"
)

// lanePoll is how often a source is asked for added lanes.
const lanePoll = 5 * time.Second

// Pipeline runs one loop for each lane of a source.
type Pipeline struct {
	Name   string
	Source Source
	// NewSink and NewDeadLetter make the sinks of one lane. The dead letter sink takes records
	// whose Fault is set; if NewDeadLetter is nil, such a record stops its lane.
	NewSink, NewDeadLetter func(*Topics) Sink
	Store                  Store
	Budget                 *Budget
	Log                    *slog.Logger
	// ContinueAtGap passes over records that the source has lost.
	ContinueAtGap bool
	// UntilEnd ends each lane once what it held at the start is committed, or once it stops.
	UntilEnd bool

	mu      sync.Mutex
	listing progress
	lanes   []*lane
}

// Run returns when ctx has ended and the lanes have drained. Only UntilEnd makes it return sooner
// or give an error.
func (p *Pipeline) Run(ctx context.Context) error {
	defer p.Source.Close()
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
		scope: p.Name + "/" + source.Name(),
		log:   p.Log.With("partition", source.Name()),
	}
	l.deadLetterLog.Interval = time.Second
	l.sink = p.NewSink(&l.topics)
	if p.NewDeadLetter != nil {
		l.deadLetter = p.NewDeadLetter(&l.topics)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lanes = append(p.lanes, l)
	return l
}
