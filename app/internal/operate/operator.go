// Package operate is what an operator can see of and do to the pipelines of an app.
package operate

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"sluice/app/internal/supervisor"
	"sluice/components/suggest"
)

// The kinds of refusal. Any other error is an outage.
var (
	ErrInvalid  = errors.New("the request has a mistake")
	ErrNotFound = errors.New("there is no such thing")
	ErrConflict = errors.New("it is not possible in this state")
)

var errClosing = errors.New("sluice is shutting down; try another replica")

type refusal struct {
	kind error
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

func refuse(kind error, format string, args ...any) error {
	return refusal{kind, fmt.Sprintf(format, args...)}
}

// Operator works on the pipelines of one supervisor. Its methods are safe for concurrent use.
type Operator struct {
	pipelines *supervisor.Supervisor
	life      context.Context
	end       context.CancelCauseFunc
	working   sync.WaitGroup

	mu      sync.Mutex
	surveys map[*supervisor.Pipeline]*survey
}

// New makes an operator, which the caller must close before the supervisor's runtime.
func New(ctx context.Context, pipelines *supervisor.Supervisor) *Operator {
	o := &Operator{pipelines: pipelines, surveys: map[*supervisor.Pipeline]*survey{}}
	o.life, o.end = context.WithCancelCause(ctx)
	pipelines.Watch(func(p *supervisor.Pipeline) func() {
		return func() {
			o.mu.Lock()
			defer o.mu.Unlock()
			delete(o.surveys, p)
		}
	})
	o.working.Go(func() { share(o.life, pipelines) })
	return o
}

// Close interrupts all work, and returns when replays and redrives have committed what they read.
func (o *Operator) Close() {
	o.mu.Lock()
	o.end(errClosing)
	o.mu.Unlock()
	o.working.Wait()
}

// begin ties long work to the operator's life.
func (o *Operator) begin(ctx context.Context) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.life.Err() != nil {
		cancel(errClosing)
		return ctx, func() {}
	}
	o.working.Add(1)
	detach := context.AfterFunc(o.life, func() { cancel(errClosing) })
	return ctx, func() {
		detach()
		cancel(nil)
		o.working.Done()
	}
}

// Selection names a pipeline, and perhaps one of its partitions.
type Selection struct {
	Pipeline  string `json:"pipeline"`
	Partition string `json:"partition,omitempty"`
}

func (s Selection) takes(partition string) bool { return s.Partition == "" || s.Partition == partition }

func (o *Operator) find(name string) (*supervisor.Pipeline, error) {
	if p := o.pipelines.Pipeline(name); p != nil {
		return p, nil
	}
	if name == "" {
		return nil, refuse(ErrInvalid, `name a pipeline; "sluice status" lists them`)
	}
	var names []string
	for _, p := range o.pipelines.Pipelines() {
		names = append(names, p.Settings.Name)
	}
	return nil, missing("pipeline", name, names)
}

// findLog finds a pipeline that has a log to read: its source, or the topic of its saga.
func (o *Operator) findLog(name string) (*supervisor.Pipeline, error) {
	p, err := o.find(name)
	if err == nil && len(logStages(p)) == 0 {
		return nil, noLog(p)
	}
	return p, err
}

func noLog(p *supervisor.Pipeline) error {
	return refuse(ErrConflict, `pipeline %s takes its records over HTTP, so it has no log to read or move in; use "sluice tail", or preview samples`, p.Settings.Name)
}

func missing(kind, name string, known []string) error {
	const longestCompared = 300
	if len(name) > longestCompared || suggest.Meant(name, known) == "" {
		return refuse(ErrNotFound, `there is no %s %.300q; "sluice status" lists them`, kind, name)
	}
	return refuse(ErrNotFound, `there is no %s %q; did you mean %q? "sluice status" lists them`, kind, name, suggest.Nearest(name, known))
}
