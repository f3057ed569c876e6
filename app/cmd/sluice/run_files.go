package main

import (
	"context"
	"sync"

	"sluice/app/internal/reload"
)

func startFiles(ctx context.Context, a *app) (func(), error) {
	env := a.pipelines.Env()
	files := &reload.Files{
		Dirs: a.flags.paths, AppID: env.AppID, Initial: env.Resources, FixedComponents: a.mode == "embedded",
		Secrets: env.Runtime, Pipelines: a.pipelines, Log: env.Log,
	}
	if err := files.Start(ctx); err != nil || a.flags.untilEnd {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() { files.Watch(ctx) })
	return func() { stop(); watching.Wait() }, nil
}
