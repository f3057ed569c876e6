package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	connectapi "sluice/app/internal/api/connect"
	"sluice/app/internal/config"
	"sluice/app/internal/connect"
	"sluice/app/internal/pipeline"
)

// connectFlags say what connectors that are made over REST may use.
type connectFlags struct {
	pubsub, state            string
	allowedPaths, allowedEnv []string
	workerPath               string

	workerFile *connect.WorkerFile // nil without --worker
	connectors []connect.Connector
}

func (f *connectFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.pubsub, "connect-pubsub", "", "the pubsub `Component` of connectors; by default the folder's only one")
	cmd.Flags().StringVar(&f.state, "connect-state", "", "the state `Component` of connectors and datastreams; by default the folder's only one")
	cmd.Flags().StringArrayVar(&f.allowedPaths, "allow-path", nil, "a `folder` or file that a config sent over REST may read; may be repeated")
	cmd.Flags().StringArrayVar(&f.allowedEnv, "allow-env", nil, "a `pattern` of the environment variables that a config sent over REST may read; may be repeated")
	cmd.Flags().StringVar(&f.workerPath, "worker", "", "Kafka Connect's worker `file`, in place of a folder of YAML")
	for _, other := range []string{"resources-path", "connect-pubsub", "connect-state"} {
		cmd.MarkFlagsMutuallyExclusive("worker", other)
	}
}

// onlyComponent gives the Component that a flag names, or else the folder's only one of its category.
func onlyComponent(resources *config.Resources, category, named string) (string, error) {
	names := resources.Names(category)
	switch {
	case named != "":
		return named, nil
	case len(names) == 1:
		return names[0], nil
	}
	return "", fmt.Errorf("the resources have %d %s Components [%s]; start sluice with --connect-%[2]s and the one to use", len(names), category, strings.Join(names, ", "))
}

// restDocuments are where definitions that came over REST are stored.
func (a *app) restDocuments(ctx context.Context) (state string, _ pipeline.Documents, err error) {
	env := a.pipelines.Env()
	if state, err = onlyComponent(env.Resources, "state", a.flags.state); err != nil {
		return "", nil, err
	}
	documents, err := env.Runtime.Documents(ctx, state)
	return state, documents, err
}

// readConnectFiles lets flags win over the worker file.
func (f *runFlags) readConnectFiles(cmd *cobra.Command, files []string) (err error) {
	if f.connectors, err = connect.ReadConnectors(files); f.workerPath == "" {
		return err
	}
	file, workerErr := connect.ReadWorker(f.workerPath)
	if err = errors.Join(workerErr, err); err != nil {
		return err
	}
	f.workerFile, f.pubsub, f.state = file, file.PubSub, file.State
	if !f.appIDGiven {
		f.appID = file.AppID
	}
	if cmd.Flags().Changed("listen") {
		return nil
	}
	address, err := file.Listener()
	f.address = cmp.Or(address, f.address)
	return err
}

func (f *connectFlags) worker() (*connect.Worker, error) {
	worker := new(connect.Worker)
	if f.workerFile != nil {
		worker = &f.workerFile.Worker
	}
	worker.Providers.Paths = append(worker.Providers.Paths, f.allowedPaths...)
	for _, pattern := range f.allowedEnv {
		if err := worker.Providers.AllowEnv(pattern); err != nil {
			return nil, fmt.Errorf("--allow-env: %w", err)
		}
	}
	return worker, nil
}

func startConnect(ctx context.Context, a *app) (func(), error) {
	worker, err := a.flags.worker()
	if err != nil {
		return nil, err
	}
	env := a.pipelines.Env()
	options := connectapi.Options{
		Worker: worker, Pipelines: a.pipelines, Operator: a.server.Operator(), IsAdmin: a.server.HasToken, Version: buildVersion(), LogLevel: &logLevel,
		ClusterID: func(ctx context.Context) (string, error) {
			ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
			defer cancel()
			return env.ClusterID(ctx, worker.PubSub)
		},
	}
	if worker.PubSub, err = onlyComponent(env.Resources, "pubsub", a.flags.pubsub); err == nil {
		worker.State, options.Documents, err = a.restDocuments(ctx)
	}
	if err != nil {
		options.Documents, options.Unusable = nil, fmt.Errorf("connectors cannot run: %w", err)
	}
	server := connectapi.New(options)
	if a.flags.connectors != nil || a.flags.workerFile != nil && a.flags.untilEnd {
		if err := server.Install(ctx, a.flags.connectors, a.flags.pauseNew); err != nil {
			return nil, err
		}
	}
	if a.flags.untilEnd {
		return nil, server.Failures()
	}
	for _, pattern := range connectapi.Patterns {
		a.server.Handle(pattern, server)
	}
	a.server.Handle("GET /health", server.Health(a.moreHealth))
	return inBackground(ctx, server.Follow), nil
}

// inBackground runs do until stop is called.
func inBackground(ctx context.Context, do func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { do(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}
