package assemble

import (
	"context"
	"os"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/sink/function/bus"
	"sluice/app/internal/sink/function/effect"
	"sluice/components/commit"
)

// wireBus has the first stage write what senders bring, and adds a second that keeps what they defer.
// The first one's lane is named after its replica, and so can keep nothing.
func (a *Assembly) wireBus(ctx context.Context, first *pipeline.Pipeline, settings *config.Bus) error {
	relay := commit.Topic{Component: settings.Component, Name: a.group() + "." + bus.Stage}
	reserved, err := a.reservedTopics(ctx, &config.Function{Output: settings.Output()})
	if err != nil {
		return err
	}
	keeping := effect.Settings{Source: a.eventSource(), Output: settings.Output(), Reserved: append(reserved, relay.Name)}
	sending := keeping
	sending.Fleeting, sending.Relay = true, &relay

	inKafka := relay.Name
	if component := a.Env.Resources.Component(relay.Component); component != nil && component.NamespaceScoped() {
		inKafka = os.Getenv("NAMESPACE") + inKafka
	}
	options := a.StageOptions(bus.Stage)
	options.FixedPartitions = 1
	deferred, err := a.KafkaSource(ctx, &config.Kafka{Component: relay.Component, Topics: []string{inKafka}, Lanes: 1}, options)
	if err != nil {
		return err
	}
	a.onClose(deferred.Close)
	first.NewSink = func(ctx context.Context, s *pipeline.Session) (pipeline.Sink, error) {
		// This creates the topic.
		if _, err := deferred.Lanes(ctx); err != nil {
			return nil, err
		}
		return bus.NewSink(ctx, &sending, s)
	}
	a.Stages = append(a.Stages, &pipeline.Pipeline{
		Name: first.Name, Source: deferred, Store: first.Store, Budget: first.Budget, Log: first.Log,
		SkipBadRecords: first.SkipBadRecords, ContinueAtGap: first.ContinueAtGap, CommitPeriod: first.CommitPeriod, PartitionRetry: first.PartitionRetry,
		NewWorker: func(ctx context.Context, s *pipeline.Session) (pipeline.Worker, error) {
			return bus.NewKeeper(ctx, &keeping, s)
		},
	})
	return nil
}
