package pipeline

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"sluice/app/internal/record"
)

// progress is the part of a status that a loop keeps up to date.
type progress struct {
	mu       sync.Mutex
	status   LaneStatus
	position record.Position
	// sinkTrouble is an outage that the sink waits out by itself.
	sinkTrouble string
}

func (p *progress) change(do func(*LaneStatus)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do(&p.status)
}

func (p *progress) get() (LaneStatus, record.Position) {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := p.status
	status.State = cmp.Or(status.State, Starting)
	if status.State == Running && p.sinkTrouble != "" {
		status.Standing = Standing{State: Retrying, Error: p.sinkTrouble}
	}
	if status.State != Running {
		status.WaitsOn = ""
	}
	status.Rest = status.Standing
	if !status.Owned {
		status.Held = nil
	}
	for _, partition := range slices.Sorted(maps.Keys(status.Held)) {
		if held := status.Held[partition]; severity[held.State] > severity[status.State] {
			status.Standing = held
		}
	}
	return status, p.position
}

func (p *progress) set(state Condition) {
	p.change(func(s *LaneStatus) { s.Standing = Standing{State: state} })
}

// setUnlessFailing keeps a failure on show while the lane tries again.
func (p *progress) setUnlessFailing(state Condition) {
	p.change(func(s *LaneStatus) {
		if s.Error == "" {
			s.State = state
		}
	})
}

func (p *progress) own(owned bool)   { p.change(func(s *LaneStatus) { s.Owned = owned }) }
func (p *progress) waitOn(wait Wait) { p.change(func(s *LaneStatus) { s.WaitsOn = wait }) }

func (p *progress) moveTo(position record.Position) {
	p.change(func(*LaneStatus) { p.position = position })
}

func (p *progress) committed(position record.Position, tally Tally) {
	p.change(func(s *LaneStatus) {
		p.position, s.Standing = position, Standing{State: Running}
		s.add(tally)
		s.Commits++
	})
}

func (p *progress) hold(controls Controls, stopped map[string]error) {
	held := map[string]Standing{}
	for _, partition := range controls.PausedPartitions {
		held[partition] = Standing{State: Paused}
	}
	for partition, err := range stopped {
		held[partition] = standingOf(err)
	}
	p.change(func(s *LaneStatus) { s.Held = held })
}

func standingOf(err error) Standing {
	standing := Standing{State: Retrying, Error: err.Error()}
	if needsPerson(err) {
		standing.State = Stopped
	}
	if fault, ok := errors.AsType[*PartitionError](err); ok {
		standing.BadRecord = fault.BadRecord
	}
	return standing
}

func (p *progress) noteError(err error) {
	p.change(func(s *LaneStatus) {
		s.LastError, s.LastErrorAt = err.Error(), time.Now()
		s.Errors++
	})
}

// fail logs a problem once, however often it comes back.
func (p *progress) fail(log *slog.Logger, err error) {
	p.noteError(err)
	p.change(func(s *LaneStatus) {
		switch {
		case s.Error == err.Error():
		case needsPerson(err):
			log.Error("stopped", "error", err)
		default:
			log.Warn("retrying", "error", err)
		}
		s.Standing = standingOf(err)
	})
}

func (p *progress) trouble(log *slog.Logger, err error) {
	var problem string
	if err != nil {
		problem = err.Error()
		p.noteError(err)
	}
	p.change(func(*LaneStatus) {
		if p.sinkTrouble == "" && err != nil {
			log.Warn("retrying", "error", err)
		}
		p.sinkTrouble = problem
	})
}
