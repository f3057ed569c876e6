package assemble

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/app/internal/config"
	"sluice/app/internal/format/rebus"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/sink/pubsub"
	"sluice/app/internal/source/kafka"
	"sluice/components/kafkaconf"
)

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

// StateTopics names the topics of the state.kafka-txn Components in the resources folder, by Component.
func (env Env) StateTopics(ctx context.Context) (map[string][]string, error) {
	topics := map[string][]string{}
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
		topics[component.Name] = config.StateTopics(settings.Topic)
	}
	return topics, nil
}

// StateTopicAmong gives the first of topics that has the name of a state topic, or "". It goes by the name
// alone, since a cluster has many addresses, and a state topic holds the passwords of connectors.
func (env Env) StateTopicAmong(ctx context.Context, topics []string) (string, error) {
	stores, err := env.StateTopics(ctx)
	reserved := slices.Concat(slices.Collect(maps.Values(stores))...)
	for _, topic := range topics {
		if slices.Contains(reserved, topic) {
			return topic, nil
		}
	}
	return "", err
}

// KafkaSource makes a source, which the caller must close, of settings that may be built in Go.
// It fills in the options Connection, Growth, Hidden and Log. With none of the others, the source stores
// nothing and knows no consumer group: it serves to look at topics.
func (a *Assembly) KafkaSource(ctx context.Context, settings *config.Kafka, options kafka.Options) (*kafka.Source, error) {
	component, err := a.Env.KafkaSettings(ctx, settings.Component)
	if err != nil {
		return nil, err
	}
	options.Connection, options.Log = component.Options(), a.Env.Log
	if a.Settings.ReadsRebus() {
		options.Growth = rebus.Growth
	}
	if settings.Pattern != "" {
		stores, err := a.Env.StateTopics(ctx)
		if err != nil {
			return nil, err
		}
		options.Hidden = slices.Concat(slices.Collect(maps.Values(stores))...)
	}
	return kafka.New(settings, options)
}

// StageOptions are those of the Kafka source of a stage: its group, its stored charter and its lanes' names
// all carry the stage's name, which is empty for the first.
func (a *Assembly) StageOptions(stage string) kafka.Options {
	options := kafka.Options{Group: a.group(), Documents: a.Documents, CharterKey: "{sluice}kafka/" + a.Settings.Name}
	if stage != "" {
		options.Group += "." + stage
		options.CharterKey += "/" + stage
		options.LanePrefix = stage + "-"
	}
	return options
}

func (a *Assembly) kafkaSource(ctx context.Context, settings *config.Kafka) (pipeline.Source, error) {
	source := &vettedSource{assembly: a, clusters: map[string]string{}}
	options := a.StageOptions("")
	options.Events = a.readsEvents()
	options.Vet = source.vetOutlets
	var err error
	if source.Source, err = a.KafkaSource(ctx, settings, options); err != nil {
		return nil, err
	}
	return source, nil
}

func (a *Assembly) wirePubSub(p *pipeline.Pipeline, settings *config.PubSub) {
	source, _ := p.Source.(pubsub.Source)
	p.NewSink = func(_ context.Context, s *pipeline.Session) (pipeline.Sink, error) {
		return pubsub.NewSink(settings, s.Topics).From(source), nil
	}
}

// vettedSource is a Kafka source that refuses to read what its pipeline writes.
type vettedSource struct {
	*kafka.Source
	assembly *Assembly

	mu       sync.Mutex
	clusters map[string]string // ids, by Component
}

func (v *vettedSource) vetOutlets(ctx context.Context, cluster string, topics []string) error {
	for _, outlet := range v.assembly.Settings.Outlets() {
		for _, topic := range outlet.Topics(topics) {
			if err := v.vet(ctx, cluster, outlet.Component, topic); err != nil {
				return err
			}
		}
	}
	return nil
}

// Vet implements pubsub.Source, for topics that only a record's route shows.
func (v *vettedSource) Vet(ctx context.Context, component, topic string) error {
	return v.vet(ctx, v.Cluster(), component, topic)
}

func (v *vettedSource) vet(ctx context.Context, cluster, name, topic string) error {
	component := v.assembly.Env.Resources.Component(name)
	if component == nil || !config.IsKafkaPubSub(component.Type) {
		return nil
	}
	if component.NamespaceScoped() {
		topic = os.Getenv("NAMESPACE") + topic
	}
	if !v.Reads(topic) {
		return nil
	}
	if theirs, err := v.clusterOf(ctx, name); err != nil || theirs != cluster {
		return err
	}
	return pipeline.Stop(fmt.Errorf("the pipeline would feed itself: it writes topic %q and reads it too, both on Kafka cluster %s; "+
		"choose another topic, or narrow the source", topic, cluster))
}

func (v *vettedSource) clusterOf(ctx context.Context, component string) (string, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if id, known := v.clusters[component]; known {
		return id, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	settings, err := v.assembly.Env.KafkaSettings(ctx, component)
	if err != nil {
		return "", err
	}
	client, err := kgo.NewClient(settings.Options()...)
	if err != nil {
		return "", err
	}
	defer client.Close()
	described, err := kadm.NewClient(client).BrokerMetadata(ctx)
	if err != nil {
		return "", fmt.Errorf("asking the brokers of component %s for their cluster's id: %w", component, kafkaconf.Explain(err, "the cluster"))
	}
	v.clusters[component] = described.Cluster
	return described.Cluster, nil
}
