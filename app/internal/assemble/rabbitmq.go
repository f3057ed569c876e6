package assemble

import (
	"context"
	"crypto/tls"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/sink/rabbitmq"
	"sluice/app/internal/source/rabbitmq/tlsconfig"
)

func (a *Assembly) wireRabbitMQ(_ context.Context, p *pipeline.Pipeline, settings *config.RabbitMQSink) error {
	source := a.Settings.Source
	options := &rabbitmq.Options{
		Settings: settings, Pipeline: a.group(), Replays: source.HTTP == nil, OneStampPerLog: source.Kafka != nil,
		LoadTLS: func(ctx context.Context) (*tls.Config, error) { return tlsconfig.Load(ctx, settings.TLS) },
	}
	if settings.SuperStream != "" || settings.TargetFor("") != settings.Stream {
		options.Routing = a.Settings.Digest
	}
	a.Checks = append(a.Checks, options.Check)
	p.NewSink = func(ctx context.Context, s *pipeline.Session) (pipeline.Sink, error) {
		return rabbitmq.NewSink(ctx, options, s)
	}
	return nil
}
