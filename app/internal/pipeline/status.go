package pipeline

import (
	"time"

	"sluice/app/internal/record"
)

// Condition is what a lane or a pipeline is doing.
type Condition string

// The conditions, from best to worst.
const (
	Running  Condition = "running"
	Standby  Condition = "standby" // another replica owns the lane
	Paused   Condition = "paused"
	Starting Condition = "starting"
	Retrying Condition = "retrying" // waiting out an outage
	Stopped  Condition = "stopped"  // waiting for a person
)

var severity = map[Condition]int{Starting: 1, Retrying: 2, Stopped: 3}

// Healthy reports whether nothing is wrong, here or in another replica.
func (c Condition) Healthy() bool { return severity[c] == 0 }

// Worse gives c unless other is worse.
func (c Condition) Worse(other Condition) Condition {
	if severity[other] > severity[c] {
		return other
	}
	return c
}

// Wait is what a running lane is waiting for.
type Wait string

// The waits.
const (
	OnSource Wait = "source"
	OnSink   Wait = "sink"
	OnCommit Wait = "commit"
)

// Status is a pipeline at one moment, in this replica. Its State is the worst of its own and its lanes'.
type Status struct {
	State Condition    `json:"state"`
	Error string       `json:"error,omitempty"`
	Lanes []LaneStatus `json:"partitions"`
}

// LaneStatus is a lane at one moment. It is stopped if any of its partitions is.
type LaneStatus struct {
	Name string `json:"name"`
	Standing
	// Held are the partitions of a Divisible lane that stand still while the rest go on.
	Held map[string]Standing `json:"held,omitempty"`
	// Rest is the state of those that go on.
	Rest Standing `json:"-"`
	// Owned says that the broker has given the lane to this replica.
	Owned   bool `json:"owned"`
	WaitsOn Wait `json:"waitsOn,omitempty"`
	// Offsets are the last that this replica saw committed.
	Offsets record.Offsets `json:"offsets,omitempty"`
	// LastError stays after the lane has recovered.
	LastError   string    `json:"lastError,omitempty"`
	LastErrorAt time.Time `json:"lastErrorAt,omitzero"`
	// The counts are this replica's, since the pipeline started.
	Tally
	Commits int64 `json:"commits"`
	Errors  int64 `json:"errors"`
}

// Standing is a condition with its cause.
type Standing struct {
	State     Condition  `json:"state"`
	Error     string     `json:"error,omitempty"`
	BadRecord *BadRecord `json:"badRecord,omitempty"`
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
		status.State = status.State.Worse(lane.State)
		status.Lanes = append(status.Lanes, lane)
	}
	return status
}
