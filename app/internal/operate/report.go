package operate

import (
	"time"

	"sluice/app/internal/pipeline"
)

// Status is an app at one moment, the same through any replica.
type Status struct {
	// Replica is the one that answered.
	Replica   string     `json:"replica"`
	Time      time.Time  `json:"time"`
	Pipelines []Pipeline `json:"pipelines"`
	Problems  []Problem  `json:"problems"`
}

// Problem says why an origin's latest definitions are not running.
type Problem struct {
	Origin string `json:"origin"`
	Error  string `json:"error"`
}

// Pipeline is the status of one pipeline. Its State is the worst of its own and its partitions'.
type Pipeline struct {
	Name      string `json:"name"`
	Origin    string `json:"origin"`
	Guarantee string `json:"guarantee"`
	// Source and Sink are kinds, as the settings spell them. DeadLetter is a topic.
	Source     string             `json:"source"`
	Sink       string             `json:"sink"`
	DeadLetter string             `json:"deadLetter,omitempty"`
	State      pipeline.Condition `json:"state"`
	// Error is a fault of no one partition.
	Error   string `json:"error,omitempty"`
	Paused  bool   `json:"paused"`
	Dormant bool   `json:"dormant,omitempty"`
	// Lag is the sum of the partitions' known lags, or nil if none is known.
	Lag *int64 `json:"lag,omitempty"`
	// Tally is what the partitions' present owners have committed since they started.
	pipeline.Tally
	Partitions []Partition `json:"partitions"`
	// Unknown says what could not be learnt, and why.
	Unknown []string `json:"unknown,omitempty"`
}

// Partition is the status of one stream or Kafka partition. A nil number is not known.
type Partition struct {
	Name  string `json:"name"`
	Lane  string `json:"lane"`
	Owner string `json:"owner,omitempty"`
	// Standing is the owner's. It is standby only until the owner has shared it.
	pipeline.Standing
	Position *int64 `json:"position,omitempty"`
	End      *int64 `json:"end,omitempty"`
	Lag      *int64 `json:"lag,omitempty"`
	// OldestWaitingSeconds is the age of the record at the position, while there is lag.
	OldestWaitingSeconds *float64      `json:"oldestWaitingSeconds,omitempty"`
	WaitsOn              pipeline.Wait `json:"waitsOn,omitempty"`
	LastError            string        `json:"lastError,omitempty"`
	LastErrorAt          time.Time     `json:"lastErrorAt,omitzero"`
}
