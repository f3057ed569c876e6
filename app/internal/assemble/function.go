package assemble

import (
	"cmp"
	"context"
	"fmt"
	"net/url"

	"sluice/app/internal/config"
	"sluice/app/internal/dapr"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/sink/function"
	"sluice/app/internal/sink/function/effect"
	"sluice/app/internal/sink/function/saga"
	"sluice/app/internal/tlsconfig"
	"sluice/components/commit"
)

func (a *Assembly) toFunction(ctx context.Context, p *pipeline.Pipeline) (err error) {
	settings := a.Settings.Sink.Function
	options := function.Options{Invocation: dapr.Invocation, Effects: effect.Settings{
		Source: a.eventSource(), Output: settings.Output, ReadsRebus: a.Settings.ReadsRebus(),
		Sagas: settings.Saga != nil, Fleeting: !a.Settings.Source.KeepsLog() && settings.Saga == nil,
	}}
	if options.Effects.Reserved, err = a.reservedTopics(ctx, settings); err != nil {
		return err
	}
	if options.TLS, err = tlsconfig.Load(ctx, settings.TLS); err != nil {
		return err
	}
	f, err := function.New(ctx, settings, options)
	if err != nil {
		return err
	}
	if a.onClose(f.Close); settings.Saga != nil {
		return a.wireSaga(ctx, p, settings, f)
	}
	p.NewWorker = func(ctx context.Context, s *pipeline.Session) (pipeline.Worker, error) {
		// A redrive runs the stage under another name, and nothing would fire its timers once it has ended.
		if p.Name != a.Settings.Name {
			s.State = nil
		}
		return f.NewWorker(ctx, s)
	}
	return nil
}

// eventSource is that of the events that effects make.
func (a *Assembly) eventSource() string {
	return "/sluice/" + url.PathEscape(a.Env.AppID) + "/" + a.Settings.Name
}

// reservedTopics are those that a function may not name.
func (a *Assembly) reservedTopics(ctx context.Context, settings *config.Function) (reserved []string, _ error) {
	if settings.Output == nil {
		return nil, nil
	}
	if settings.Saga != nil {
		reserved = append(reserved, a.sagaTopic(settings.Saga))
	}
	state, err := a.Env.StateTopics(ctx)
	return append(reserved, state...), err
}

func (a *Assembly) sagaTopic(settings *config.Saga) string {
	return cmp.Or(settings.Topic, a.group()+"."+saga.Stage)
}

// wireSaga has the first stage sort events into the saga's topic, and adds a second that calls the function.
func (a *Assembly) wireSaga(ctx context.Context, first *pipeline.Pipeline, settings *config.Function, f *function.Function) error {
	topic := commit.Topic{Component: settings.Output.Component, Name: a.sagaTopic(settings.Saga)}
	inKafka := a.inKafka(topic)
	if source := a.Settings.Source.Kafka; source != nil && source.Matcher()(inKafka) {
		return fmt.Errorf("the source reads topic %q, through which the saga's messages pass, so the pipeline would feed itself; narrow the source, or set saga.topic", inKafka)
	}
	options := a.StageOptions(saga.Stage)
	options.Events = true
	second, prepare, err := a.addRelay(ctx, topic, settings.Saga.Lanes, options)
	if err != nil {
		return err
	}
	second.NewWorker = f.NewWorker
	first.NewSink = func(ctx context.Context, s *pipeline.Session) (pipeline.Sink, error) {
		if err := prepare(ctx); err != nil {
			return nil, err
		}
		sorter := saga.NewSorter(settings.Saga, f.NewEncoder(), s.Topics.Add(topic))
		sorter.ReadsRebus = a.Settings.ReadsRebus()
		return sorter, nil
	}
	return nil
}
