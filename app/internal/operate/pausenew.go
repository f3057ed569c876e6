package operate

import (
	"context"
	"fmt"
	"slices"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/supervisor"
)

// PauseNew is a supervisor on which a pipeline with no stored position begins paused.
type PauseNew struct{ *supervisor.Supervisor }

// Apply keeps added pipelines dormant until their pause is stored, so that they move no record.
func (s PauseNew) Apply(ctx context.Context, origin string, definitions []supervisor.Definition) error {
	held := slices.Clone(definitions)
	for i, d := range held {
		p := s.Pipeline(d.Settings.Name)
		held[i].Dormant = d.Settings.Source.KeepsLog() && (p == nil || p.Dormant())
	}
	if err := s.Supervisor.Apply(ctx, origin, held); err != nil {
		return err
	}
	for _, d := range held {
		if !d.Dormant {
			continue
		}
		if err := pauseIfNew(ctx, s.Pipeline(d.Settings.Name)); err != nil {
			return fmt.Errorf("pipeline %s: cannot tell whether it is new: %w", d.Settings.Name, err)
		}
	}
	return s.Supervisor.Apply(ctx, origin, definitions)
}

func pauseIfNew(ctx context.Context, p *supervisor.Pipeline) error {
	lanes, err := p.Stages[0].Source.Lanes(ctx)
	if err != nil {
		return err
	}
	for _, lane := range lanes {
		if position, _, err := stored(ctx, p.Stages[0], lane); err != nil || position != nil {
			return err
		}
	}
	p.Env.Log.Info(`it is new, so it begins paused; go on with "sluice resume"`)
	return p.Control(ctx, func(c *pipeline.Controls) { c.Paused = true })
}
