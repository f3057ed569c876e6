// Package supervisor runs the set of pipelines that files and APIs ask for.
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"

	"sluice/app/internal/assemble"
	"sluice/app/internal/config"
	"sluice/app/internal/dapr"
	"sluice/app/internal/pipeline"
)

// Definition asks for one pipeline.
type Definition struct {
	Settings *config.Pipeline
	// Resources and Runtime replace the supervisor's own unless they are nil.
	Resources *config.Resources
	Runtime   dapr.Runtime
	// Dormant reads nothing and owns no lane, but its positions can be read and set.
	Dormant bool
}

// Supervisor is a set of pipelines.
type Supervisor struct {
	env      assemble.Env
	untilEnd bool
	life     context.Context
	end      func()
	desks    desks

	applying sync.Mutex
	mu       sync.RWMutex
	byName   map[string]*Pipeline
	// byOrigin keeps a change of one origin from costing a look at all pipelines.
	byOrigin map[string]map[string]*Pipeline
	byPath   map[string]http.Handler
	problems map[string]string
	watchers []func(*Pipeline) (stop func())
}

// New runs nothing yet. Pipelines stop when ctx ends or, with untilEnd, at the end of their sources.
func New(ctx context.Context, env assemble.Env, untilEnd bool) *Supervisor {
	env.Budget = pipeline.NewBudget()
	s := &Supervisor{
		env: env, untilEnd: untilEnd, problems: map[string]string{},
		byName: map[string]*Pipeline{}, byOrigin: map[string]map[string]*Pipeline{}, byPath: map[string]http.Handler{},
	}
	s.life, s.end = context.WithCancel(ctx)
	return s
}

// Env is what pipelines are built in.
func (s *Supervisor) Env() assemble.Env { return s.env }

// Apply makes the pipelines of one origin, such as the files, be these. Unchanged ones run on. If
// any cannot be built, it changes nothing and reports the mistakes of all.
func (s *Supervisor) Apply(ctx context.Context, origin string, definitions []Definition) error {
	s.applying.Lock()
	wanted, err := s.prepare(ctx, origin, definitions)
	if err != nil {
		s.applying.Unlock()
		return err
	}
	outdated := s.replace(origin, wanted)
	s.applying.Unlock()
	for _, p := range outdated {
		p.stop()
	}
	for _, p := range outdated {
		p.close()
	}
	return nil
}

func (s *Supervisor) prepare(ctx context.Context, origin string, definitions []Definition) (map[string]*Pipeline, error) {
	if err := s.life.Err(); err != nil {
		return nil, err
	}
	wanted := map[string]*Pipeline{}
	var mistakes []error
	var built []*Pipeline
	for _, d := range definitions {
		name := d.Settings.Name
		switch p := s.Pipeline(name); {
		case p != nil && p.Origin != origin:
			mistakes = append(mistakes, fmt.Errorf("pipeline %s: %w, from %s; choose another", name, ErrNameTaken, p.Origin))
		case p != nil && p.definition.sameAs(d):
			wanted[name] = p
		default:
			p, err := s.build(ctx, origin, d)
			if mistakes = append(mistakes, err); err == nil {
				wanted[name], built = p, append(built, p)
			}
		}
	}
	err := errors.Join(mistakes...)
	if err != nil {
		for _, p := range built {
			p.Close()
		}
	}
	return wanted, err
}

// ErrNameTaken refuses a pipeline whose name another origin uses.
var ErrNameTaken = errors.New("there is a pipeline of this name")

func (d Definition) sameAs(other Definition) bool {
	return d.Settings.Digest == other.Settings.Digest && d.Dormant == other.Dormant && d.Runtime == other.Runtime
}

func (s *Supervisor) build(ctx context.Context, origin string, d Definition) (*Pipeline, error) {
	env := s.env
	env.Resources, env.Runtime = cmp.Or(d.Resources, env.Resources), cmp.Or(d.Runtime, env.Runtime)
	assembly, err := assemble.Build(ctx, d.Settings, env)
	if err != nil {
		return nil, err
	}
	return &Pipeline{Assembly: assembly, Origin: origin, definition: d, done: make(chan struct{})}, nil
}

// replace starts the new pipelines, each once the one that it replaces has ended.
func (s *Supervisor) replace(origin string, wanted map[string]*Pipeline) (outdated []*Pipeline) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, p := range wanted {
		if previous := s.byName[name]; previous != p {
			p.start(s, previous)
		}
	}
	for name, p := range s.byOrigin[origin] {
		if wanted[name] != p {
			outdated = append(outdated, p)
			delete(s.byName, name)
			if source := p.Settings.Source.HTTP; source != nil {
				delete(s.byPath, source.Path)
			}
		}
	}
	for name, p := range wanted {
		s.byName[name] = p
		if handler, ok := p.Stages[0].Source.(http.Handler); ok {
			s.byPath[p.Settings.Source.HTTP.Path] = handler
		}
	}
	if s.byOrigin[origin] = wanted; len(wanted) == 0 {
		delete(s.byOrigin, origin)
	}
	delete(s.problems, origin)
	return outdated
}

// Pipeline gives nil if there is none of that name.
func (s *Supervisor) Pipeline(name string) *Pipeline {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byName[name]
}

// Pipelines lists all, by name.
func (s *Supervisor) Pipelines() []*Pipeline {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.SortedFunc(maps.Values(s.byName), func(a, b *Pipeline) int { return cmp.Compare(a.Settings.Name, b.Settings.Name) })
}

// Ingress gives the HTTP source of a path, or nil.
func (s *Supervisor) Ingress(path string) http.Handler {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byPath[path]
}

// Watch has started called before each later pipeline runs, and stop once that has been removed.
// Neither may call the supervisor.
func (s *Supervisor) Watch(started func(*Pipeline) (stop func())) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers = append(s.watchers, started)
}

// Report shows why an origin's latest definitions are not running, until err is nil or Apply succeeds.
func (s *Supervisor) Report(origin string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.problems, origin); err != nil {
		s.problems[origin] = err.Error()
	}
}

// Problems gives what was reported, by origin.
func (s *Supervisor) Problems() map[string]string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return maps.Clone(s.problems)
}

// Wait returns when the supervisor's context ends or, with untilEnd, when all pipelines have.
func (s *Supervisor) Wait() (err error) {
	if !s.untilEnd {
		<-s.life.Done()
	}
	for _, p := range s.Pipelines() {
		if <-p.done; p.result != nil {
			err = errors.Join(err, fmt.Errorf("pipeline %s: %w", p.Settings.Name, p.result))
		}
	}
	return err
}

// Close stops all pipelines, and returns when they have drained.
func (s *Supervisor) Close() {
	s.applying.Lock()
	defer s.applying.Unlock()
	s.end()
	for _, p := range s.Pipelines() {
		p.close()
	}
}
