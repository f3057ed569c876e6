package assemble

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/app/internal/config"
	"sluice/app/internal/dapr"
	"sluice/app/internal/pipeline"
	"sluice/components/kafkaconf"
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

// KafkaSettings resolves a pubsub.kafka-txn or a stock pubsub.kafka of the resources folder.
func (env Env) KafkaSettings(ctx context.Context, name string) (*kafkaconf.PubSub, error) {
	component := env.Resources.Component(name)
	if component == nil || !config.IsKafkaPubSub(component.Type) {
		return nil, fmt.Errorf("the resources folder has no Kafka pubsub Component %q, and sluice needs its brokers and credentials; add it", name)
	}
	values, err := component.Metadata(ctx, env.Runtime)
	if err != nil {
		return nil, err
	}
	if component.Type != kafkaconf.PubSubType {
		// These concern only daprd's own client.
		maps.DeleteFunc(values, func(key, _ string) bool {
			return strings.EqualFold(key, "version") || strings.EqualFold(key, "producerRequiredAcks")
		})
	}
	settings, err := kafkaconf.ParsePubSub(values)
	if err != nil {
		return nil, fmt.Errorf("component %s: %w", name, err)
	}
	return settings, nil
}

// KafkaAdmin gives a client of a Component's brokers, which the caller must close.
func (env Env) KafkaAdmin(ctx context.Context, component string, more ...kgo.Opt) (*kadm.Client, error) {
	settings, err := env.KafkaSettings(ctx, component)
	if err != nil {
		return nil, err
	}
	return kadm.NewOptClient(append(settings.Options(), more...)...)
}

// ClusterID asks a Component's brokers.
func (env Env) ClusterID(ctx context.Context, component string) (string, error) {
	admin, err := env.KafkaAdmin(ctx, component)
	if err != nil {
		return "", err
	}
	defer admin.Close()
	described, err := admin.BrokerMetadata(ctx)
	if err != nil {
		return "", fmt.Errorf("asking the brokers of component %s for their cluster's id: %w", component, kafkaconf.Explain(err, "the cluster"))
	}
	return described.Cluster, nil
}

// StateTopics names the topics of the state.kafka-txn Components in the resources folder.
func (env Env) StateTopics(ctx context.Context) (topics []string, _ error) {
	for _, component := range env.Resources.Components {
		if component.Type != kafkaconf.StateType {
			continue
		}
		values, err := component.Metadata(ctx, env.Runtime)
		if err != nil {
			return nil, err
		}
		settings, err := kafkaconf.ParseState(values)
		if err != nil {
			return nil, fmt.Errorf("component %s: %w", component.Name, err)
		}
		topics = append(topics, config.StateTopics(settings.Topic)...)
	}
	return topics, nil
}

// StateTopicAmong gives the first of topics that has the name of a state topic, or "". It goes by the name
// alone, since a cluster has many addresses, and a state topic holds the passwords of connectors.
func (env Env) StateTopicAmong(ctx context.Context, topics []string) (string, error) {
	reserved, err := env.StateTopics(ctx)
	for _, topic := range topics {
		if slices.Contains(reserved, topic) {
			return topic, nil
		}
	}
	return "", err
}
