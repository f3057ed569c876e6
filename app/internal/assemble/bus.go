package assemble

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/sink/function/bus"
	"sluice/app/internal/sink/function/effect"
	"sluice/components/commit"
)

// toBus has the first stage write what senders bring, and adds a second that keeps what they defer.
// The first one's lane is named after its replica, and so can keep nothing.
func (a *Assembly) toBus(ctx context.Context, first *pipeline.Pipeline) error {
	settings := a.Settings.Sink.Bus
	relay := commit.Topic{Component: settings.Component, Name: a.group() + "." + bus.Stage}
	reserved, err := a.Env.StateTopics(ctx)
	if err != nil {
		return err
	}
	keeping := effect.Settings{Source: a.eventSource(), Output: settings.Output(), Reserved: append(reserved, relay.Name)}
	second, prepare, err := a.addRelay(ctx, relay, 1, a.StageOptions(bus.Stage))
	if err != nil {
		return err
	}
	first.NewSink = func(ctx context.Context, s *pipeline.Session) (pipeline.Sink, error) {
		if err := prepare(ctx); err != nil {
			return nil, err
		}
		sending := keeping
		sending.Fleeting, sending.Relay = true, &relay
		sending.Vet = func(topic string) error {
			return a.vetBusTopic(ctx, settings, a.Env.Resources.TopicPrefix(settings.Component)+topic)
		}
		return bus.NewSink(ctx, &sending, s)
	}
	second.HasNoDeadLetterSetting = true
	second.NewWorker = func(ctx context.Context, s *pipeline.Session) (pipeline.Worker, error) {
		return bus.NewKeeper(ctx, &keeping, s)
	}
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
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	admin, err := a.Env.KafkaAdmin(ctx, component)
	if err != nil {
		return err
	}
	defer admin.Close()
	described, err := admin.Metadata(ctx, topic)
	if err != nil {
		return err
	}
	return described.Topics[topic].Err
}
