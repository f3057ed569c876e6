// Package assemble wires a Pipeline's settings to the source, transforms and sink that they name.
package assemble

import (
	"context"
	"fmt"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/source/kafka"
	"sluice/components/commit"
)

// wire gives the first stage its source or its sink.
type wire func(*Assembly, context.Context, *pipeline.Pipeline) error

// sources and sinks have a line for each field of config.Source and config.Sink, by its key.
var (
	sources = map[string]wire{
		"rabbitmq": (*Assembly).fromRabbitMQ,
		"kafka":    (*Assembly).fromKafka,
		"http":     (*Assembly).fromHTTP,
	}
	sinks = map[string]wire{
		"pubsub":   (*Assembly).toPubSub,
		"mongodb":  (*Assembly).toMongoDB,
		"rabbitmq": (*Assembly).toRabbitMQ,
		"function": (*Assembly).toFunction,
		"bus":      (*Assembly).toBus,
	}
)

// Assembly is a Pipeline that is ready to run. Building one connects to nothing.
type Assembly struct {
	Settings *config.Pipeline
	Env      Env
	// Stages are the loops. The first reads the Pipeline's source; a saga or a bus has a second.
	Stages    []*pipeline.Pipeline
	Guarantee string
	// Documents are those of the Pipeline's state store.
	Documents pipeline.Documents
	// Checks connect to what the sink needs, and write nothing.
	Checks []func(context.Context) error

	transactional bool
	store         pipeline.Store
	closers       []func()
}

// Build gives an Assembly that the caller must close.
func Build(ctx context.Context, settings *config.Pipeline, env Env) (_ *Assembly, err error) {
	env.Log = env.Log.With("pipeline", settings.Name)
	a := &Assembly{Settings: settings, Env: env}
	if a.transactional, err = settings.Plan(env.Runtime.ComponentType); err != nil {
		return nil, err
	}
	a.Guarantee = settings.GuaranteeIf(a.transactional)
	if err := a.build(ctx); err != nil {
		a.Close()
		return nil, fmt.Errorf("pipeline %s: %w", settings.Name, err)
	}
	return a, nil
}

func (a *Assembly) build(ctx context.Context) (err error) {
	if a.store, err = a.Env.Runtime.Store(ctx, a.Settings, a.transactional); err != nil {
		return err
	}
	if a.Documents, err = a.Env.Runtime.Documents(ctx, a.Settings.State.Component); err != nil {
		return err
	}
	first := a.addStage()
	if err := sources[a.Settings.Source.Kind()](a, ctx, first); err != nil {
		return err
	}
	a.onClose(first.Source.Close)
	if err := a.wireTransforms(ctx, first); err != nil {
		return err
	}
	a.wireRebus(first)
	return sinks[a.Settings.Sink.Kind()](a, ctx, first)
}

// addStage gives a loop that lacks only its source and its sink.
func (a *Assembly) addStage() *pipeline.Pipeline {
	settings := a.Settings
	p := &pipeline.Pipeline{
		Name: settings.Name, Store: a.store, Budget: a.Env.Budget, Log: a.Env.Log,
		ContinueAtGap: settings.OnGap == "continue", SkipBadRecords: settings.OnBadRecord == "skip",
		CommitPeriod: settings.CommitPeriod, PartitionRetry: settings.PartitionRetry,
	}
	if settings.DeadLetter != nil {
		p.NewDeadLetter = a.newDeadLetter
	}
	a.Stages = append(a.Stages, p)
	return p
}

// addRelay adds a stage that reads a topic to which the first one writes. Each session of the first
// must call prepare, which creates the topic, and refuses one that has another number of lanes.
func (a *Assembly) addRelay(ctx context.Context, topic commit.Topic, lanes int, options kafka.Options) (_ *pipeline.Pipeline, prepare func(context.Context) error, _ error) {
	options.FixedPartitions = int32(lanes)
	source, err := a.KafkaSource(ctx, &config.Kafka{Component: topic.Component, Topics: []string{a.inKafka(topic)}, Lanes: lanes}, options)
	if err != nil {
		return nil, nil, err
	}
	a.onClose(source.Close)
	p := a.addStage()
	p.Source = source
	return p, func(ctx context.Context) error {
		_, err := source.Lanes(ctx)
		return err
	}, nil
}

// group is the name under which replicas share the pipeline's lanes.
func (a *Assembly) group() string { return a.Env.AppID + "." + a.Settings.Name }

// inKafka is a topic's name as the brokers know it.
func (a *Assembly) inKafka(topic commit.Topic) string {
	return a.Env.Resources.TopicPrefix(topic.Component) + topic.Name
}

func (a *Assembly) onClose(do func()) { a.closers = append(a.closers, do) }

// Close gives up connections, once the stages have ended.
func (a *Assembly) Close() {
	for _, do := range a.closers {
		do()
	}
}
