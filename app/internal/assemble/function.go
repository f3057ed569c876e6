package assemble

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"

	"sluice/app/internal/config"
	"sluice/app/internal/dapr"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/sink/function"
	"sluice/app/internal/sink/function/effect"
	"sluice/app/internal/sink/function/saga"
	"sluice/app/internal/tlsconfig"
	"sluice/components/commit"
)

func (a *Assembly) wireFunction(ctx context.Context, p *pipeline.Pipeline, settings *config.Function) (err error) {
	options := function.Options{Invocation: dapr.Invocation, Effects: effect.Settings{
		Source: a.eventSource(), Output: settings.Output, ReadsRebus: a.Settings.ReadsRebus(),
		Sagas: settings.Saga != nil, Fleeting: a.Settings.Source.HTTP != nil && settings.Saga == nil,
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
	stores, err := a.Env.StateTopics(ctx)
	for _, topics := range stores {
		reserved = append(reserved, topics...)
	}
	return reserved, err
}

func (a *Assembly) sagaTopic(settings *config.Saga) string {
	return cmp.Or(settings.Topic, a.group()+"."+saga.Stage)
}

// wireSaga has the first stage sort events into the saga's topic, and adds a second that calls the function.
func (a *Assembly) wireSaga(ctx context.Context, first *pipeline.Pipeline, settings *config.Function, f *function.Function) error {
	topic := commit.Topic{Component: settings.Output.Component, Name: a.sagaTopic(settings.Saga)}
	inKafka := topic.Name
	if component := a.Env.Resources.Component(topic.Component); component != nil && component.NamespaceScoped() {
		inKafka = os.Getenv("NAMESPACE") + inKafka
	}
	if source := a.Settings.Source.Kafka; source != nil && source.Matcher()(inKafka) {
		return fmt.Errorf("the source reads topic %q, through which the saga's messages pass, so the pipeline would feed itself; narrow the source, or set saga.topic", inKafka)
	}
	options := a.StageOptions(saga.Stage)
	options.FixedPartitions, options.Events = int32(settings.Saga.Lanes), true
	sorted, err := a.KafkaSource(ctx, &config.Kafka{Component: topic.Component, Topics: []string{inKafka}, Lanes: settings.Saga.Lanes}, options)
	if err != nil {
		return err
	}
	a.onClose(sorted.Close)
	first.NewSink = func(ctx context.Context, s *pipeline.Session) (pipeline.Sink, error) {
		// This creates the topic, and keeps a changed saga.lanes from placing a single event.
		if _, err := sorted.Lanes(ctx); err != nil {
			return nil, err
		}
		sorter := saga.NewSorter(settings.Saga, f.NewEncoder(), s.Topics.Add(topic))
		sorter.ReadsRebus = a.Settings.ReadsRebus()
		return sorter, nil
	}
	a.Stages = append(a.Stages, &pipeline.Pipeline{
		Name: first.Name, Source: sorted, NewWorker: f.NewWorker, NewDeadLetter: first.NewDeadLetter, Store: first.Store,
		Budget: first.Budget, Log: first.Log, SkipBadRecords: first.SkipBadRecords, ContinueAtGap: first.ContinueAtGap,
		CommitPeriod: first.CommitPeriod, PartitionRetry: first.PartitionRetry,
	})
	return nil
}
