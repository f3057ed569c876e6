package preflight

import (
	"context"

	"sluice/app/internal/config"
	"sluice/app/internal/dapr"
	"sluice/app/internal/pipeline"
)

// inert is a Runtime that loads no component, because a state store sets up its topics as it starts.
type inert struct{ dapr.Runtime }

func (inert) Store(context.Context, *config.Pipeline, bool) (pipeline.Store, error) { return nil, nil }

func (inert) Documents(context.Context, string) (pipeline.Documents, error) { return blank{}, nil }

// blank is a state store before a pipeline's first run, which forgets what it is given.
type blank struct{}

func (blank) Load(context.Context, string) ([]byte, error) { return nil, nil }

func (blank) Update(_ context.Context, _ string, change func(old []byte) ([]byte, error)) error {
	_, err := change(nil)
	return err
}
