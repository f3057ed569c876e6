// Package dapr reaches the components: through a sidecar, or loaded in this process.
package dapr

import (
	"context"
	"time"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
)

// callTimeout bounds a call to a frozen sidecar. It is over the components' own 30 s, so that
// their error, which names the cause, comes first.
const callTimeout = 35 * time.Second

// Runtime is Dapr as a pipeline needs it.
type Runtime interface {
	config.SecretStores
	// ComponentType gives "" for a component that is not loaded.
	ComponentType(name string) string
	// Store commits a pipeline's effects: in one transaction if transactional, else one after the other.
	Store(ctx context.Context, p *config.Pipeline, transactional bool) (pipeline.Store, error)
	// Documents reaches the values of a state store that belong to no lane.
	Documents(ctx context.Context, component string) (pipeline.Documents, error)
	Close()
}

// positionKey puts each lane in a scope of its own.
func positionKey(scope string) string { return scopedKey(scope, "position") }

func scopedKey(scope, key string) string { return "{" + scope + "}" + key }
