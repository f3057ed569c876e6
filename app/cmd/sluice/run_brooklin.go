package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"

	brooklinapi "sluice/app/internal/api/brooklin"
	"sluice/app/internal/brooklin"
	"sluice/app/internal/connect"
	"sluice/components/kafkaconf"
)

// brooklinFlags say how datastreams run.
type brooklinFlags struct{ serverProperties, datastreamState string }

func (f *brooklinFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.serverProperties, "brooklin", "", "Brooklin's server.properties `file`; without it the one connector is named kafka")
	cmd.Flags().StringVar(&f.datastreamState, "brooklin-state-topic", brooklin.DefaultStateTopic, "the `topic` that holds datastreams' positions, on each destination cluster")
}

func (f *brooklinFlags) brooklinSettings() (*brooklin.Settings, error) {
	if !kafkaconf.ValidTopic(f.datastreamState) {
		return nil, fmt.Errorf("--brooklin-state-topic: %s", kafkaconf.TopicRule)
	}
	settings := brooklin.DefaultSettings()
	if f.serverProperties != "" {
		properties, err := connect.ReadProperties(f.serverProperties)
		if err != nil {
			return nil, fmt.Errorf("--brooklin: %w", err)
		}
		if settings, err = brooklin.NewSettings(properties); err != nil {
			return nil, fmt.Errorf("%s: %w", f.serverProperties, err)
		}
	}
	settings.StateTopic = f.datastreamState
	return settings, nil
}

func startBrooklin(ctx context.Context, a *app) (func(), error) {
	settings, err := a.flags.brooklinSettings()
	if err != nil || a.flags.untilEnd {
		return nil, err
	}
	env := a.pipelines.Env()
	options := brooklinapi.Options{Settings: settings, Pipelines: a.pipelines, Operator: a.server.Operator()}
	if settings.State, options.Documents, err = a.restDocuments(ctx); err != nil {
		options.Documents, options.Unusable = nil, fmt.Errorf("datastreams cannot be stored: %w", err)
	}
	var noPubSub error
	settings.PubSub, noPubSub = onlyComponent(env.Resources, "pubsub", a.flags.pubsub)
	options.FolderBrokers = func(ctx context.Context) (string, error) {
		if noPubSub != nil {
			return "", noPubSub
		}
		kafka, err := env.KafkaSettings(ctx, settings.PubSub)
		if err != nil {
			return "", err
		}
		return strings.Join(kafka.Brokers, ","), nil
	}
	server := brooklinapi.New(options)
	if err := prometheus.Register(server); err != nil {
		return nil, err
	}
	for pattern, handler := range server.Routes() {
		a.server.Handle(pattern, handler)
	}
	a.moreHealth = server.Health
	return inBackground(ctx, server.Follow), nil
}
