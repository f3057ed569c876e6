package main

import (
	"context"

	"sluice/app/internal/supervisor"
)

func startFiles(ctx context.Context, a *app) (func(), error) {
	env := a.pipelines.Env()
	all, err := env.Resources.Pipelines(ctx, env.Runtime)
	if err != nil {
		return nil, err
	}
	definitions := make([]supervisor.Definition, len(all))
	for i, settings := range all {
		definitions[i].Settings = settings
	}
	return nil, a.pipelines.Apply(ctx, "files", definitions)
}
