package pipeline

import (
	"cmp"
	"context"
	"time"

	"sluice/app/internal/record"
)

// Source is where a pipeline's records come from. Its methods, and those of its lanes, are safe
// for concurrent use. They do not retry, because the loop does; they wrap with Stop an error that
// needs a person, and bound their own waits on a silent server.
type Source interface {
	// Lanes lists the lanes that exist now. It is polled, so that added ones are picked up.
	// With an error it may still return the lanes that it could find.
	Lanes(ctx context.Context) ([]Lane, error)
	Close()
}

// Lane is the unit of order, ownership and commit.
type Lane interface {
	// Name is unique in the pipeline and stable, because it names the lane's stored position.
	Name() string
	// Acquire waits until the broker names this replica the owner, and calls queued once the broker
	// has its request. The context that it returns ends when ctx does or the lane is taken away,
	// with the reason as its cause. A wrong answer is harmless: commits are fenced.
	Acquire(ctx context.Context, queued func()) (owned context.Context, release func(), err error)
	// Start turns the configured start into a position that no longer moves.
	Start(ctx context.Context) (record.Position, error)
	// Seek gives a position like from, which may be empty, with one partition moved. It refuses an
	// offset that the log does not hold and that is not its end, with a RangeError.
	Seek(ctx context.Context, from record.Position, partition string, to Target) (record.Position, error)
	// Open reads from a position. If the log no longer holds it, Open or a later Read gives a GapError.
	Open(ctx context.Context, from record.Position) (Reader, error)
	// Offsets tells where a position stands.
	Offsets(position record.Position) (record.Offsets, error)
	// End gives the offsets just after all that the lane holds now. A Reader's positions reach them.
	End(ctx context.Context) (record.Offsets, error)
}

// Reader delivers one lane in order, to one goroutine.
type Reader interface {
	// Read waits for progress, then returns what has arrived without waiting for more: about
	// maxBytes of memory at most, but always a whole record. Several batches may be unreleased at
	// once. After an error the Reader is only closed; what was read before it came in earlier batches.
	Read(ctx context.Context, maxBytes int) (record.Batch, error)
	// Close does not invalidate unreleased batches.
	Close()
}

// Target is a place in a partition: Time unless that is zero, else the next Offset to read.
type Target struct {
	Offset int64
	Time   time.Time
}

// Divisible is a Lane of several partitions, some of which may be paused or stopped while the rest go on.
type Divisible interface {
	// OpenWithout is Open, but leaves some partitions where they stand.
	OpenWithout(ctx context.Context, from record.Position, partitions []string) (Reader, error)
}

// Acknowledger is a Reader that wants to know what has been committed. A Lane that is one is told
// its stored position at each claim, even while it is paused.
type Acknowledger interface {
	// Committed must not wait. It is called beside Read, and never after Close.
	Committed(record.Position)
}

// Refuser is a Reader whose records come from senders who wait for an answer. It cannot replay
// them, so a bad record goes back to its sender and stops nothing.
type Refuser interface {
	// Refuse must not wait. It is called beside Read, before the record's offset is committed.
	Refuse(offset int64, cause error)
}

// Rewinder is a Reader that would lose what it has read if it were closed.
type Rewinder interface {
	// Rewind has Read begin again after what is committed, and reports whether that is at position.
	// No Read is under way.
	Rewind(position record.Position) bool
}

// LaneOf finds the lane that holds a partition.
func LaneOf(ctx context.Context, source Source, partition string) (Lane, error) {
	lanes, err := source.Lanes(ctx)
	for _, lane := range lanes {
		if _, divisible := lane.(Divisible); !divisible {
			if lane.Name() == partition {
				return lane, nil
			}
			continue
		}
		ends, endErr := lane.End(ctx)
		if _, holds := ends[partition]; holds {
			return lane, nil
		}
		err = cmp.Or(err, endErr)
	}
	return nil, cmp.Or(err, ErrNoPartition)
}
