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
)

// The questions, as a status names those that went unanswered.
const (
	askLanes     = "the partitions"
	askPositions = "positions"
	askEnds      = "ends and lag"
	askAges      = "the age of waiting records"
	askOwners    = "the standing in other replicas"
)

func (s *survey) askAll(ctx context.Context, r *round) {
	ask := func(question string, find func() error) {
		s.note(func() { r.open[question] = true })
		err := find()
		s.note(func() {
			delete(r.open, question)
			s.asked[question] = outcome{err, time.Now()}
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
