package pipeline

import (
	"context"
	"slices"
)

// Controls are what operators have asked of a pipeline.
type Controls struct {
	Paused           bool     `json:"paused,omitempty"`
	PausedPartitions []string `json:"pausedPartitions,omitempty"`
	// Skips are passed over when they turn out to be bad.
	Skips []BadRecord `json:"skips,omitempty"`
	// Restarts changes when every lane should begin again from its stored position.
	Restarts int `json:"restarts,omitempty"`
}

// BadRecord names the record that stopped a partition.
type BadRecord struct {
	Partition string `json:"partition"`
	Offset    int64  `json:"offset"`
	// Stamp keeps a skip from matching a recreated log.
	Stamp string `json:"stamp,omitempty"`
}

// ControlSource gives the controls in force, and a context that ends when they change.
type ControlSource func(ctx context.Context) (_ Controls, current context.Context, _ error)

func (c *Controls) pauses(partition string) bool {
	return c.Paused || slices.Contains(c.PausedPartitions, partition)
}

func (p *Pipeline) controls(ctx context.Context) (Controls, context.Context, error) {
	if p.Controls == nil {
		return Controls{}, context.Background(), nil
	}
	return p.Controls(ctx)
}
