package assemble

import (
	"context"
	"crypto/tls"
	"encoding/json"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/sink/mongodb"
	"sluice/app/internal/sink/pubsub"
	"sluice/app/internal/sink/rabbitmq"
	"sluice/app/internal/tlsconfig"
)

func (a *Assembly) toPubSub(_ context.Context, p *pipeline.Pipeline) error {
	source, _ := p.Source.(pubsub.Source)
	p.NewSink = func(_ context.Context, s *pipeline.Session) (pipeline.Sink, error) {
		return pubsub.NewSink(a.Settings.Sink.PubSub, s.Topics).From(source), nil
	}
	return nil
}

func (a *Assembly) toMongoDB(_ context.Context, p *pipeline.Pipeline) error {
	settings := a.Settings.Sink.MongoDB
	client := mongodb.New(settings, a.group(), func(ctx context.Context) (*tls.Config, error) { return tlsconfig.Load(ctx, settings.TLS) })
	a.onClose(client.Close)
	a.Checks = append(a.Checks, client.Check)
	p.NewSink = func(ctx context.Context, s *pipeline.Session) (pipeline.Sink, error) { return client.NewSink(ctx, s) }
	return nil
}

func (a *Assembly) toRabbitMQ(_ context.Context, p *pipeline.Pipeline) error {
	source, settings := &a.Settings.Source, a.Settings.Sink.RabbitMQ
	options := &rabbitmq.Options{
		Settings: settings, Pipeline: a.group(), Replays: source.KeepsLog(), OneStampPerLog: source.Kafka != nil,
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
