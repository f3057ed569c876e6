package pipeline

import (
	"context"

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
