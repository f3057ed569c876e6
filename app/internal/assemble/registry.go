package assemble

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"strings"
	"time"

	"sluice/app/internal/config"
	"sluice/app/internal/format/schema"
	"sluice/app/internal/tlsconfig"
	"sluice/components/kafkaconf"
)

// registry is how to reach a schema registry.
type registry struct {
	schema.Connection
	latestTTL time.Duration
}

// open may be called on nil, which stands for no registry.
func (r *registry) open(f *config.Format) (*schema.Registry, error) {
	if r == nil {
		return nil, f.LacksSchemas()
	}
	return schema.NewRegistry(languages[f.Type], &r.Connection)
}

// registries gives those that two formats use. Either is nil if its format needs none, or none is known.
func (a *Assembly) registries(ctx context.Context, read, write *config.Format) (from, to *registry, err error) {
	reads, writes := read.TakesRegistry() && !read.HasSchema(), write.TakesRegistry() && !write.Registry.Disabled
	if !reads && !writes {
		return nil, nil, nil
	}
	var source, sink *registry
	if pubsub := a.Settings.Sink.PubSub; pubsub != nil {
		if sink, err = a.componentRegistry(ctx, pubsub.Component); err != nil {
			return nil, nil, err
		}
	}
	// An id means something else in another registry, so a Kafka source never borrows the sink's.
	if kafka := a.Settings.Source.Kafka; kafka == nil {
		source = sink
	} else if source, err = a.componentRegistry(ctx, kafka.Component); err != nil {
		return nil, nil, err
	}
	source = cmp.Or(ownRegistry(&read.Registry), source)
	if reads {
		from = source
	}
	if writes {
		to = cmp.Or(ownRegistry(&write.Registry), sink, source)
	}
	return from, to, nil
}

func (a *Assembly) componentRegistry(ctx context.Context, name string) (*registry, error) {
	component := a.Env.Resources.Component(name)
	if component == nil || !config.IsKafkaPubSub(component.Type) {
		return nil, nil
	}
	values, err := component.Metadata(ctx, a.Env.Runtime)
	if err != nil {
		return nil, err
	}
	settings, err := kafkaconf.ParseRegistry(values)
	if err != nil || settings == nil {
		return nil, err
	}
	return &registry{schema.Connection{URLs: settings.URLs, Authorize: settings.Authorize, TLS: settings.TLS}, settings.LatestTTL}, nil
}

func ownRegistry(settings *config.Registry) *registry {
	if settings.URL == "" {
		return nil
	}
	authorize := func(request *http.Request) error {
		username, usernameErr := settings.Username.Reveal(request.Context())
		password, passwordErr := settings.Password.Reveal(request.Context())
		token, tokenErr := settings.Token.Reveal(request.Context())
		if settings.Token.IsSet() {
			request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(token))
		} else if settings.Username.IsSet() {
			request.SetBasicAuth(username, password)
		}
		return errors.Join(usernameErr, passwordErr, tokenErr)
	}
	secure := func(ctx context.Context) (*tls.Config, error) { return tlsconfig.Load(ctx, settings.TLS) }
	return &registry{schema.Connection{URLs: settings.URLs(), Authorize: authorize, TLS: secure}, kafkaconf.DefaultLatestTTL}
}
