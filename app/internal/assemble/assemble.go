// Package assemble wires a Pipeline's settings to the source, transforms and sink that they name.
package assemble

import (
	"context"
	"fmt"
	"log/slog"

	"sluice/app/internal/config"
	"sluice/app/internal/dapr"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/sink/pubsub"
	"sluice/app/internal/source/rabbitmq"
)

// Env is what a pipeline is built in.
type Env struct {
	Runtime dapr.Runtime
	// Resources hold the Components whose settings a source or format borrows.
	Resources *config.Resources
	AppID     string
	// Replica names this process among those of its app.
	Replica string
	Budget  *pipeline.Budget
	Log     *slog.Logger
}

// Assembly is a Pipeline that is ready to run. Building one connects to nothing.
type Assembly struct {
	Settings *config.Pipeline
	Env      Env
	// Stages are the loops. The first reads the Pipeline's source; only a saga has a second.
	Stages    []*pipeline.Pipeline
	Guarantee string
	// Documents are those of the Pipeline's state store.
	Documents pipeline.Documents
	// Checks connect to what the sink needs, and write nothing.
	Checks []func(context.Context) error

	transactional bool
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
	settings := a.Settings
	p := &pipeline.Pipeline{
		Name: settings.Name, Budget: a.Env.Budget, Log: a.Env.Log,
		ContinueAtGap: settings.OnGap == "continue", SkipBadRecords: settings.OnBadRecord == "skip",
		CommitPeriod: settings.CommitPeriod, PartitionRetry: settings.PartitionRetry,
	}
	a.Stages = []*pipeline.Pipeline{p}
	if p.Store, err = a.Env.Runtime.Store(ctx, settings, a.transactional); err != nil {
		return err
	}
	if a.Documents, err = a.Env.Runtime.Documents(ctx, settings.State.Component); err != nil {
		return err
	}
	if settings.DeadLetter != nil {
		p.NewDeadLetter = func(s *pipeline.Session) pipeline.Sink {
			return pubsub.NewDeadLetter(settings.Name, settings.DeadLetter, s.Topics)
		}
	}
	if p.Source, err = a.source(ctx); err != nil {
		return err
	}
	a.onClose(p.Source.Close)
	if err := a.wireTransforms(ctx, p); err != nil {
		return err
	}
	a.wireRebus(p)
	return a.wireSink(ctx, p)
}

// group is the name under which replicas share the pipeline's lanes.
func (a *Assembly) group() string { return a.Env.AppID + "." + a.Settings.Name }

func (a *Assembly) source(ctx context.Context) (pipeline.Source, error) {
	switch source := a.Settings.Source; {
	case source.Kafka != nil:
		return a.kafkaSource(ctx, source.Kafka)
	case source.HTTP != nil:
		return a.httpSource(source.HTTP)
	default:
		return rabbitmq.New(source.RabbitMQ, a.group(), a.Env.Log), nil
	}
}

func (a *Assembly) wireSink(ctx context.Context, p *pipeline.Pipeline) error {
	switch sink := a.Settings.Sink; {
	case sink.MongoDB != nil:
		return a.wireMongoDB(ctx, p, sink.MongoDB)
	case sink.Function != nil:
		return a.wireFunction(ctx, p, sink.Function)
	case sink.Bus != nil:
		return a.wireBus(ctx, p, sink.Bus)
	case sink.RabbitMQ != nil:
		return a.wireRabbitMQ(ctx, p, sink.RabbitMQ)
	default:
		a.wirePubSub(p, sink.PubSub)
		return nil
	}
}

func (a *Assembly) onClose(do func()) { a.closers = append(a.closers, do) }

// Close gives up connections, once the stages have ended.
func (a *Assembly) Close() {
	for _, do := range a.closers {
		do()
	}
}
