package pipeline

import (
	"context"

	"sluice/app/internal/record"
)

// Store keeps each lane's position. Its errors may be those of package commit.
type Store interface {
	// Claim shuts out the lane's last owner and gives the stored position, which is empty at first.
	Claim(ctx context.Context, scope string) (Committer, record.Position, error)
	// Position reads the stored position without disturbing the owner.
	Position(ctx context.Context, scope string) (record.Position, error)
	// State gives nil if the store cannot commit more than the position.
	State(scope string) State
}

// Committer writes for one claim, until its first error.
type Committer interface {
	// Commit starts to write effects, after those of earlier calls, and sends the result on the
	// channel. With more, success means only that the effects' memory is free again: they hold
	// once a later Commit without more succeeds.
	Commit(ctx context.Context, effects *Effects, more bool) <-chan error
}

// State reads what a lane has committed with Effects.Set. The keys "position" and "done" are the loop's.
type State interface {
	// Get gives nil for an absent key.
	Get(ctx context.Context, key string) ([]byte, error)
	// Scan visits the keys that begin with prefix, in order. It may keep value.
	Scan(ctx context.Context, prefix string, visit func(key string, value []byte) error) error
}

// Documents are values of a state store that belong to no lane, such as what operators have paused.
// A key begins with a scope in braces, and a value is JSON with a version.
type Documents interface {
	// Load gives nil for an absent key.
	Load(ctx context.Context, key string) ([]byte, error)
	// Update stores what change makes of the value, or deletes the key for nil. It calls change
	// again if another writer came between.
	Update(ctx context.Context, key string, change func(old []byte) ([]byte, error)) error
}
