package operate

import (
	"context"
	"maps"
	"sync"
	"time"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/app/internal/supervisor"
)

const (
	// patience is how long after its start a round of questions may hold up a status.
	patience     = 2 * time.Second
	roundTimeout = 15 * time.Second
	// Answers are reused for three times as long as they took, within these bounds.
	minReuse, maxReuse = time.Second, 10 * time.Second
	// staleAfter is when an answer is no longer shown while a newer one is awaited.
	staleAfter = 30 * time.Second
	// ageReuse spares a moving partition a reader for each status.
	ageReuse = 5 * time.Second
	// questionsAtOnce is for each pipeline and kind of question, so that a dead broker holds up no other.
	questionsAtOnce = 4
)

// survey caches what the brokers and the state store say of one pipeline.
type survey struct {
	p *supervisor.Pipeline

	mu     sync.Mutex
	round  *round
	lanes  map[string]*laneFacts
	others map[string]laneReport
	asked  map[string]outcome // by question
}

// outcome is how a question last ended.
type outcome struct {
	err error
	at  time.Time
}

type round struct {
	done         chan struct{}
	began, ended time.Time
	awaitUntil   time.Time
	open         map[string]bool // the questions under way
}

type laneFacts struct {
	stage           *pipeline.Pipeline
	lane            pipeline.Lane
	positions, ends answer
	oldest          map[string]oldest
}

// answer keeps its partitions' names when their offsets are out of date.
type answer struct {
	offsets record.Offsets
	at      time.Time
}

func (a answer) of(partition string) *int64 {
	if offset, ok := a.offsets[partition]; ok && time.Since(a.at) < staleAfter {
		return &offset
	}
	return nil
}

// oldest is the record at a position.
type oldest struct {
	position      int64
	created, seen time.Time
}

func (o *Operator) surveyOf(p *supervisor.Pipeline) *survey {
	o.mu.Lock()
	defer o.mu.Unlock()
	s := o.surveys[p]
	if s == nil {
		s = &survey{p: p, lanes: map[string]*laneFacts{}, asked: map[string]outcome{}}
		// Nothing would delete the survey of a pipeline that an edit has replaced.
		if o.pipelines.Pipeline(p.Settings.Name) == p {
			o.surveys[p] = s
		}
	}
	return s
}

// refresh starts a round unless one is under way or recent.
func (s *survey) refresh(life context.Context) *round {
	s.mu.Lock()
	defer s.mu.Unlock()
	awaitUntil := time.Now().Add(patience)
	if last := s.round; last != nil {
		took, since := last.ended.Sub(last.began), time.Since(last.ended)
		if last.ended.IsZero() || since < min(max(3*took, minReuse), maxReuse) {
			return last
		}
		// A silent broker holds up only the first of a run of calls.
		if took > patience && since < staleAfter/2 {
			awaitUntil = time.Time{}
		}
	}
	r := &round{done: make(chan struct{}), began: time.Now(), awaitUntil: awaitUntil, open: map[string]bool{}}
	s.round = r
	go func() {
		ctx, cancel := context.WithTimeout(life, roundTimeout)
		defer cancel()
		s.askAll(ctx, r)
		s.note(func() { r.ended = time.Now() })
		close(r.done)
	}()
	return r
}

// outdate has the next status ask again.
func (s *survey) outdate() { s.note(func() { s.round = nil }) }

func (s *survey) note(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (r *round) await(ctx context.Context) {
	ctx, cancel := context.WithDeadline(ctx, r.awaitUntil)
	defer cancel()
	select {
	case <-r.done:
	case <-ctx.Done():
	}
}

func (f *laneFacts) snapshot() laneFacts {
	facts := *f
	facts.oldest = maps.Clone(f.oldest)
	return facts
}

// ageAt gives the age that was last seen if the partition has moved on since.
func (o oldest) ageAt(position int64) *float64 {
	until := time.Now()
	if o.position != position {
		until = o.seen
	}
	if o.created.IsZero() || time.Since(until) > staleAfter {
		return nil
	}
	return new(max(until.Sub(o.created), 0).Round(time.Millisecond).Seconds())
}

// findings is a survey at one moment.
type findings struct {
	lanes   map[string]laneFacts
	others  map[string]laneReport
	unknown []string
}

func (s *survey) findings(r *round) findings {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := findings{lanes: map[string]laneFacts{}, others: s.others}
	for name, f := range s.lanes {
		found.lanes[name] = f.snapshot()
	}
	for _, question := range []string{askLanes, askPositions, askEnds, askAges, askOwners} {
		switch last := s.asked[question]; {
		case r.open[question] && time.Since(last.at) > staleAfter:
			found.unknown = append(found.unknown, question+": no answer yet")
		case last.err != nil:
			found.unknown = append(found.unknown, question+": "+last.err.Error())
		}
	}
	return found
}
