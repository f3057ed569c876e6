package assemble

import (
	"context"
	"errors"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
)

func (a *Assembly) kafkaSource(context.Context, *config.Kafka) (pipeline.Source, error) {
	return nil, errors.ErrUnsupported
}
