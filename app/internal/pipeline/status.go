package pipeline

import (
	"cmp"
	"log/slog"
	"sync"

	"sluice/app/internal/record"
)

// State is what a lane or a pipeline is doing.
type State string

// The states, from best to worst.
const (
	Running  State = "running"
	Standby  State = "standby" // another replica owns the lane
	Starting State = "starting"
	Retrying State = "retrying" // waiting out an outage
	Stopped  State = "stopped"  // waiting for a person
)

var severity = map[State]int{Starting: 1, Retrying: 2, Stopped: 3}

// Healthy reports whether records move, here or in another replica.
func (s State) Healthy() bool { return severity[s] == 0 }

// Status is a pipeline at one moment. Its State is the worst of its own and its lanes'.
type Status struct {
	State State        `json:"state"`
	Error string       `json:"error,omitempty"`
	Lanes []LaneStatus `json:"partitions"`
}

// LaneStatus is a lane at one moment.
type LaneStatus struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	Error string `json:"error,omitempty"`
	// Offsets are the last that this replica saw committed.
	Offsets record.Offsets `json:"offsets,omitempty"`
}

// Status may be called at any time.
func (p *Pipeline) Status() Status {
	own, _ := p.listing.get()
	status := Status{State: own.State, Error: own.Error, Lanes: []LaneStatus{}}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.lanes {
		lane, position := l.progress.get()
		lane.Name = l.source.Name()
		if len(position) > 0 {
			// An unreadable position is already the lane's error.
			lane.Offsets, _ = l.source.Offsets(position)
		}
		if severity[lane.State] > severity[status.State] {
			status.State = lane.State
		}
		status.Lanes = append(status.Lanes, lane)
	}
	return status
}

// progress is the part of a status that a loop keeps up to date.
type progress struct {
	mu       sync.Mutex
	state    State
	problem  string
	position record.Position
}

func (p *progress) get() (LaneStatus, record.Position) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return LaneStatus{State: cmp.Or(p.state, Starting), Error: p.problem}, p.position
}

func (p *progress) set(state State) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state, p.problem = state, ""
}

// setUnlessFailing keeps a failure on show while the lane tries again.
func (p *progress) setUnlessFailing(state State) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.problem == "" {
		p.state = state
	}
}

func (p *progress) moveTo(position record.Position) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.position = position
}

// fail logs a problem once, however often it comes back.
func (p *progress) fail(log *slog.Logger, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.problem == err.Error() {
		return
	}
	p.problem = err.Error()
	if needsPerson(err) {
		p.state = Stopped
		log.Error("stopped", "error", err)
	} else {
		p.state = Retrying
		log.Warn("retrying", "error", err)
	}
}
