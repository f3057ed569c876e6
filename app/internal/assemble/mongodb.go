package assemble

import (
	"context"
	"crypto/tls"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/sink/mongodb"
	"sluice/app/internal/tlsconfig"
)

func (a *Assembly) wireMongoDB(_ context.Context, p *pipeline.Pipeline, settings *config.MongoDB) error {
	client := mongodb.New(settings, a.group(), func(ctx context.Context) (*tls.Config, error) { return tlsconfig.Load(ctx, settings.TLS) })
	a.onClose(client.Close)
	a.Checks = append(a.Checks, client.Check)
	p.NewSink = func(ctx context.Context, s *pipeline.Session) (pipeline.Sink, error) { return client.NewSink(ctx, s) }
	return nil
}
