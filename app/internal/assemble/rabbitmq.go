package assemble

import (
	"context"
	"errors"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
)

func (a *Assembly) wireRabbitMQ(context.Context, *pipeline.Pipeline, *config.RabbitMQSink) error {
	return errors.ErrUnsupported
}
