package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	connectapi "sluice/app/internal/api/connect"
	"sluice/app/internal/assemble"
	"sluice/app/internal/config"
	"sluice/app/internal/connect"
	"sluice/app/internal/pipeline"
)

// connectFlags say what connectors that are made over REST may use.
type connectFlags struct {
	pubsub, state            string
	allowedPaths, allowedEnv []string
}

func (f *connectFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.pubsub, "connect-pubsub", "", "the pubsub `Component` of connectors; by default the folder's only one")
	cmd.Flags().StringVar(&f.state, "connect-state", "", "the state `Component` of connectors and datastreams; by default the folder's only one")
	cmd.Flags().StringArrayVar(&f.allowedPaths, "allow-path", nil, "a `folder` or file that a config sent over REST may read; may be repeated")
	cmd.Flags().StringArrayVar(&f.allowedEnv, "allow-env", nil, "a `pattern` of the environment variables that a config sent over REST may read; may be repeated")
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

func (f *connectFlags) worker() (*connect.Worker, error) {
	worker := &connect.Worker{Providers: connect.Providers{Paths: f.allowedPaths}}
	for _, pattern := range f.allowedEnv {
		allowed, err := regexp.Compile("^(?:" + pattern + ")$")
		if err != nil {
			return nil, fmt.Errorf("--allow-env: %w; give a variable's name, or a pattern like RABBIT_.*", err)
		}
		worker.Providers.Env = append(worker.Providers.Env, allowed)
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
		ClusterID: func(ctx context.Context) (string, error) { return clusterID(ctx, env, worker.PubSub) },
	}
	if worker.PubSub, err = onlyComponent(env.Resources, "pubsub", a.flags.pubsub); err == nil {
		worker.State, options.Documents, err = a.restDocuments(ctx)
	}
	if err != nil {
		options.Documents, options.Unusable = nil, fmt.Errorf("connectors cannot run: %w", err)
	}
	server := connectapi.New(options)
	if a.flags.untilEnd {
		return nil, nil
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

func clusterID(ctx context.Context, env assemble.Env, component string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	settings, err := env.KafkaSettings(ctx, component)
	if err != nil {
		return "", err
	}
	client, err := kgo.NewClient(settings.Options()...)
	if err != nil {
		return "", err
	}
	defer client.Close()
	metadata, err := kadm.NewClient(client).BrokerMetadata(ctx)
	return metadata.Cluster, err
}
