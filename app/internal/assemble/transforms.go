package assemble

import (
	"context"

	"sluice/app/internal/pipeline"
)

func (a *Assembly) wireTransforms(context.Context, *pipeline.Pipeline) error { return nil }
