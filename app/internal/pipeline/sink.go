package pipeline

import (
	"context"
	"log/slog"

	"sluice/app/internal/record"
)

// Session is what a sink knows of its lane. It lasts from a claim until the first error, and the
// next one begins with a new sink, from what is stored.
type Session struct {
	// Lane is unique in its pipeline, and Scope in the app.
	Lane, Scope string
	Topics      *Topics
	// State is nil unless effects commit in one transaction with the position.
	State State
	// StopsAtBadRecord says that nothing will put a bad record aside.
	StopsAtBadRecord bool
	// Commit stores what add sets, and fails if the lane has a newer owner. Only NewSink may call it.
	Commit func(ctx context.Context, add func(*Effects) error) error
	// Trouble shows an outage that the sink waits out by itself, until it is called with nil.
	Trouble func(error)
	Log     *slog.Logger
}

// Sink turns the records of one lane into effects, in order.
type Sink interface {
	// Write gives how many records it took. The error is about the next one: ErrFull, a
	// BadRecordError, or an outage.
	Write(ctx context.Context, records []record.Record, effects *Effects) (int, error)
}

// Worker is a sink whose records finish later and in any order. The loop commits each one's
// effects once, and moves the position only over finished records. One goroutine calls its methods.
type Worker interface {
	// Start does not wait. Records come in the lane's order.
	Start(job *Job)
	// Wake receives whenever Collect or Drain may have something new to say.
	Wake() <-chan struct{}
	// Collect adds the effects of finished work, and appends the jobs that are done to done. A job
	// that failed has its Fault set and no effects. The error is ErrFull or ends the session.
	Collect(effects *Effects, done []*Job) ([]*Job, error)
	// Drain begins no more work, and reports whether all that was begun has been collected.
	Drain() bool
	// Close returns once no job's record is in use.
	Close()
}

// Job is a record in a Worker's hands. It stays valid until Collect has given it back.
type Job struct {
	*record.Record
	batch    *heldBatch
	index    int // in the batch
	finished bool
}

// Transform changes the batches of one lane before the sink sees them.
type Transform interface {
	// Apply takes over the batch, even if it fails. It may leave records out, and marks a bad one by
	// its Fault; an error is an outage.
	Apply(ctx context.Context, batch record.Batch) (record.Batch, error)
}
