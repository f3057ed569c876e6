package assemble

import (
	"context"
	"errors"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
)

func (a *Assembly) wireMongoDB(context.Context, *pipeline.Pipeline, *config.MongoDB) error {
	return errors.ErrUnsupported
}
