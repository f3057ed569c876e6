// Package supervisor builds pipelines from their settings and runs them together.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"sluice/app/internal/config"
	"sluice/app/internal/dapr"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/sink/pubsub"
	"sluice/app/internal/source/rabbitmq"
)

// Options apply to all pipelines.
type Options struct {
	Runtime  dapr.Runtime
	AppID    string
	UntilEnd bool
	Log      *slog.Logger
}

// Supervisor is a set of pipelines.
type Supervisor struct{ pipelines []supervised }

type supervised struct {
	*pipeline.Pipeline
	guarantee string
}

// Status is one pipeline at one moment.
type Status struct {
	Name      string `json:"name"`
	Guarantee string `json:"guarantee"`
	pipeline.Status
}

// New reports the mistakes of all pipelines at once, and starts none.
func New(ctx context.Context, settings []*config.Pipeline, options Options) (*Supervisor, error) {
	s := new(Supervisor)
	budget := pipeline.NewBudget()
	var mistakes []error
	for _, one := range settings {
		built, err := build(ctx, one, budget, options)
		mistakes = append(mistakes, err)
		s.pipelines = append(s.pipelines, built)
	}
	return s, errors.Join(mistakes...)
}

func build(ctx context.Context, settings *config.Pipeline, budget *pipeline.Budget, options Options) (supervised, error) {
	exactlyOnce, err := settings.Plan(options.Runtime.ComponentType)
	if err != nil {
		return supervised{}, err
	}
	store, err := options.Runtime.Store(ctx, settings, exactlyOnce)
	if err != nil {
		return supervised{}, fmt.Errorf("pipeline %s: %w", settings.Name, err)
	}
	log := options.Log.With("pipeline", settings.Name)
	p := &pipeline.Pipeline{
		Name: settings.Name, Store: store, Budget: budget, Log: log,
		ContinueAtGap: settings.OnGap == "continue", UntilEnd: options.UntilEnd,
		Source:  rabbitmq.New(settings.Source.RabbitMQ, options.AppID+"."+settings.Name, log),
		NewSink: func(topics *pipeline.Topics) pipeline.Sink { return pubsub.NewSink(settings.Sink.PubSub, topics) },
	}
	if settings.DeadLetter != nil {
		p.NewDeadLetter = func(topics *pipeline.Topics) pipeline.Sink {
			return pubsub.NewDeadLetter(settings.Name, settings.DeadLetter, topics)
		}
	}
	return supervised{p, config.GuaranteeName(exactlyOnce)}, nil
}

// Run returns when all pipelines have.
func (s *Supervisor) Run(ctx context.Context) error {
	results := make([]error, len(s.pipelines))
	var running sync.WaitGroup
	for i, p := range s.pipelines {
		p.Log.Info("starting", "guarantee", p.guarantee)
		running.Go(func() {
			if err := p.Run(ctx); err != nil {
				results[i] = fmt.Errorf("pipeline %s: %w", p.Name, err)
			}
		})
	}
	running.Wait()
	return errors.Join(results...)
}

// Status may be called at any time.
func (s *Supervisor) Status() []Status {
	all := make([]Status, len(s.pipelines))
	for i, p := range s.pipelines {
		all[i] = Status{Name: p.Name, Guarantee: p.guarantee, Status: p.Status()}
	}
	return all
}
