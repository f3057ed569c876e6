package pipeline

import (
	"context"

	"sluice/app/internal/record"
)

// Sink turns the records of one lane into effects.
type Sink interface {
	// Write takes records in order and gives how many it took. The error is about the next one:
	// ErrFull, a BadRecordError, or an outage.
	Write(ctx context.Context, records []record.Record, effects *Effects) (int, error)
}

// Store keeps each lane's position. Its errors may be those of package commit.
type Store interface {
	// Claim shuts out the lane's last owner and gives the stored position, which is empty at first.
	Claim(ctx context.Context, scope string) (Committer, record.Position, error)
	// Position reads the stored position without disturbing the owner.
	Position(ctx context.Context, scope string) (record.Position, error)
}

// Committer writes for one claim, until its first error.
type Committer interface {
	// Commit starts to write effects, after those of earlier calls, and sends the result on the
	// channel. With more, success means only that the effects' memory is free again: they hold
	// once a later Commit without more succeeds.
	Commit(ctx context.Context, effects *Effects, more bool) <-chan error
}
