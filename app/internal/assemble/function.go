package assemble

import (
	"context"
	"errors"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
)

func (a *Assembly) wireFunction(context.Context, *pipeline.Pipeline, *config.Function) error {
	return errors.ErrUnsupported
}
