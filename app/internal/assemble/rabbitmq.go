package assemble

import (
	"context"
	"crypto/tls"
	"encoding/json"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/sink/rabbitmq"
	"sluice/app/internal/tlsconfig"
)

func (a *Assembly) wireRabbitMQ(_ context.Context, p *pipeline.Pipeline, settings *config.RabbitMQSink) error {
	source := a.Settings.Source
	options := &rabbitmq.Options{
		Settings: settings, Pipeline: a.group(), Replays: source.HTTP == nil, OneStampPerLog: source.Kafka != nil,
		LoadTLS: func(ctx context.Context) (*tls.Config, error) { return tlsconfig.Load(ctx, settings.TLS) },
	}
	if settings.SuperStream != "" || settings.TargetFor("") != settings.Stream {
		var err error
		if options.Routing, err = streamRouting(a.Settings); err != nil {
			return err
		}
	}
	a.Checks = append(a.Checks, options.Check)
	p.NewSink = func(ctx context.Context, s *pipeline.Session) (pipeline.Sink, error) {
		return rabbitmq.NewSink(ctx, options, s)
	}
	return nil
}

// streamRouting spells out the settings that make a record's key and target. It holds no address,
// because replicas may reach the same brokers in different ways.
func streamRouting(p *config.Pipeline) (string, error) {
	settings := []any{p.Transforms}
	if source := p.Source.RabbitMQ; source != nil {
		settings = append(settings, source.Key, source.Mapping)
	}
	if format := p.Sink.RabbitMQ.KeyFormat; format != nil {
		settings = append(settings, format.Type)
	}
	text, err := json.Marshal(settings)
	return string(text), err
}
