package operate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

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

// The questions, as a status names those that went unanswered.
const (
	askLanes     = "the partitions"
	askPositions = "positions"
	askEnds      = "ends and lag"
	askAges      = "the age of waiting records"
	askOwners    = "the standing in other replicas"
)

// survey caches what the brokers and the state store say of one pipeline.
type survey struct {
	p *supervisor.Pipeline

	mu      sync.Mutex
	round   *round
	lanes   map[string]*laneFacts
	others  map[string]laneReport
	unknown map[string]string // by question
}

type round struct {
	done              chan struct{}
	began, reuseUntil time.Time
	open              map[string]bool // the questions under way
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
	if o.surveys[p] == nil {
		o.surveys[p] = &survey{p: p, lanes: map[string]*laneFacts{}, unknown: map[string]string{}}
	}
	return o.surveys[p]
}

// refresh starts a round unless one is under way or recent.
func (s *survey) refresh(life context.Context) *round {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.round; r != nil && (r.reuseUntil.IsZero() || time.Now().Before(r.reuseUntil)) {
		return r
	}
	r := &round{done: make(chan struct{}), began: time.Now(), open: map[string]bool{}}
	s.round = r
	go func() {
		ctx, cancel := context.WithTimeout(life, roundTimeout)
		defer cancel()
		s.askAll(ctx, r)
		s.note(func() { r.reuseUntil = time.Now().Add(min(max(3*time.Since(r.began), minReuse), maxReuse)) })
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
	ctx, cancel := context.WithDeadline(ctx, r.began.Add(patience))
	defer cancel()
	select {
	case <-r.done:
	case <-ctx.Done():
	}
}

func (s *survey) askAll(ctx context.Context, r *round) {
	ask := func(question string, find func() error) {
		s.note(func() { r.open[question] = true })
		err := find()
		s.note(func() {
			delete(r.open, question)
			if delete(s.unknown, question); err != nil {
				s.unknown[question] = err.Error()
			}
		})
	}
	local := map[string]pipeline.LaneStatus{}
	for _, lane := range s.p.Status().Lanes {
		local[lane.Name] = lane
	}
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() { ask(askOwners, func() error { return s.findOwners(ctx, local) }) })
	ask(askLanes, func() error { return s.findLanes(ctx) })
	var ends sync.WaitGroup
	ends.Go(func() {
		ask(askEnds, func() error { return s.each(func(f *laneFacts) error { return s.findEnds(ctx, f) }) })
	})
	ask(askPositions, func() error {
		return s.each(func(f *laneFacts) error { return s.findPositions(ctx, f, local[f.lane.Name()]) })
	})
	ends.Wait()
	ask(askAges, func() error { return s.each(func(f *laneFacts) error { return s.findOldest(ctx, f) }) })
}

func (s *survey) each(find func(*laneFacts) error) error {
	var lanes []*laneFacts
	s.note(func() { lanes = slices.Collect(maps.Values(s.lanes)) })
	var group errgroup.Group
	group.SetLimit(questionsAtOnce)
	for _, f := range lanes {
		group.Go(func() error { return find(f) })
	}
	return group.Wait()
}

func (s *survey) findLanes(ctx context.Context) (failure error) {
	for _, stage := range logStages(s.p) {
		lanes, err := stage.Source.Lanes(ctx)
		failure = cmp.Or(failure, err)
		s.note(func() {
			for _, lane := range lanes {
				if s.lanes[lane.Name()] == nil {
					s.lanes[lane.Name()] = &laneFacts{stage: stage, lane: lane, oldest: map[string]oldest{}}
				}
			}
		})
	}
	return failure
}

func (s *survey) findOwners(ctx context.Context, local map[string]pipeline.LaneStatus) error {
	if !slices.ContainsFunc(slices.Collect(maps.Values(local)), func(lane pipeline.LaneStatus) bool { return !owns(lane) }) {
		s.note(func() { s.others = nil })
		return nil
	}
	place := boardOf(s.p)
	value, err := place.documents.Load(ctx, place.key)
	others := decodeBoard(value).Pipelines[s.p.Settings.Name].Lanes
	s.note(func() { s.others = others })
	return err
}

func (s *survey) findEnds(ctx context.Context, f *laneFacts) error {
	ends, err := f.lane.End(ctx)
	s.note(func() {
		if f.ends.at = (time.Time{}); err == nil {
			f.ends = answer{ends, time.Now()}
		}
	})
	return err
}

func (s *survey) findPositions(ctx context.Context, f *laneFacts, local pipeline.LaneStatus) (err error) {
	offsets := local.Offsets
	if !owns(local) || local.Rest.State != pipeline.Running {
		_, offsets, err = stored(ctx, f.stage, f.lane)
	}
	s.note(func() {
		if f.positions.at = (time.Time{}); err == nil {
			f.positions = answer{offsets, time.Now()}
		}
	})
	return err
}

// findOldest reads one record of each partition that lags.
func (s *survey) findOldest(ctx context.Context, f *laneFacts) error {
	var facts laneFacts
	s.note(func() { facts = f.snapshot() })
	for name, end := range facts.ends.offsets {
		at, known := facts.positions.of(name), facts.oldest[name]
		if at == nil || *at >= end || facts.ends.of(name) == nil || !known.seen.IsZero() && known.position == *at || time.Since(known.seen) < ageReuse {
			continue
		}
		from, _, err := stored(ctx, f.stage, f.lane)
		if err != nil {
			return err
		}
		found := oldest{position: *at, seen: time.Now()}
		waiting := &span{partition: partition{f.lane, name, facts.ends.offsets}, from: from, end: end}
		if err := waiting.each(ctx, 1, func(r *record.Record) bool {
			found.created = time.UnixMilli(r.Time)
			return false
		}); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		s.note(func() { f.oldest[name] = found })
	}
	return nil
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
		if why := s.unknown[question]; why != "" || r.open[question] {
			found.unknown = append(found.unknown, question+": "+cmp.Or(why, "no answer yet"))
		}
	}
	return found
}
