package assemble

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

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
	var namespace string
	if component := a.Env.Resources.Component(relay.Component); component != nil && component.NamespaceScoped() {
		namespace = os.Getenv("NAMESPACE")
	}
	options := a.StageOptions(bus.Stage)
	options.FixedPartitions = 1
	deferred, err := a.KafkaSource(ctx, &config.Kafka{Component: relay.Component, Topics: []string{namespace + relay.Name}, Lanes: 1}, options)
	if err != nil {
		return err
	}
	a.onClose(deferred.Close)
	first.NewSink = func(ctx context.Context, s *pipeline.Session) (pipeline.Sink, error) {
		// This creates the topic.
		if _, err := deferred.Lanes(ctx); err != nil {
			return nil, err
		}
		sending := keeping
		sending.Fleeting, sending.Relay = true, &relay
		sending.Vet = func(topic string) error { return a.vetBusTopic(ctx, settings, namespace+topic) }
		return bus.NewSink(ctx, &sending, s)
	}
	a.Stages = append(a.Stages, &pipeline.Pipeline{
		Name: first.Name, Source: deferred, Store: first.Store, Budget: first.Budget, Log: first.Log, HasNoDeadLetterSetting: true,
		SkipBadRecords: first.SkipBadRecords, ContinueAtGap: first.ContinueAtGap, CommitPeriod: first.CommitPeriod, PartitionRetry: first.PartitionRetry,
		NewWorker: func(ctx context.Context, s *pipeline.Session) (pipeline.Worker, error) {
			return bus.NewKeeper(ctx, &keeping, s)
		},
	})
	return nil
}

// vetBusTopic keeps one sender's mistyped topic from stopping the lane of all. It leaves an outage to the commit.
func (a *Assembly) vetBusTopic(ctx context.Context, settings *config.Bus, topic string) error {
	switch err := a.lookUpTopic(ctx, settings.Component, topic); {
	case errors.Is(err, kerr.UnknownTopicOrPartition) && settings.CreateTopic.Disabled:
		return fmt.Errorf("topic %q does not exist, and createTopic is false; create it, or choose another", topic)
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return fmt.Errorf("the brokers' ACLs deny sluice the topic %q; grant it, or choose another", topic)
	}
	return nil
}

func (a *Assembly) lookUpTopic(ctx context.Context, component, topic string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	settings, err := a.Env.KafkaSettings(ctx, component)
	if err != nil {
		return err
	}
	client, err := kgo.NewClient(settings.Options()...)
	if err != nil {
		return err
	}
	defer client.Close()
	described, err := kadm.NewClient(client).Metadata(ctx, topic)
	if err != nil {
		return err
	}
	return described.Topics[topic].Err
}
