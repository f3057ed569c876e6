package main

import (
	"context"

	"sluice/app/internal/operate"
	"sluice/app/internal/reload"
)

func startFiles(ctx context.Context, a *app) (func(), error) {
	if a.flags.workerFile != nil {
		return nil, nil
	}
	env := a.pipelines.Env()
	files := &reload.Files{
		Dirs: a.flags.paths, AppID: env.AppID, Initial: env.Resources, FixedComponents: a.mode == "embedded",
		Secrets: env.Runtime, Pipelines: a.pipelines, Log: env.Log,
	}
	if a.flags.pauseNew {
		files.Pipelines = operate.PauseNew{Supervisor: a.pipelines}
	}
	if err := files.Start(ctx); err != nil || a.flags.untilEnd {
		return nil, err
	}
	return inBackground(ctx, files.Watch), nil
}
