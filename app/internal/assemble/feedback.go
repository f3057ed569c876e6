package assemble

import (
	"context"
	"fmt"
	"sync"
	"time"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/source/kafka"
)

// askTimeout bounds a question to the brokers that holds up a lane.
const askTimeout = 10 * time.Second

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
	if topic = v.assembly.Env.Resources.TopicPrefix(name) + topic; !v.Reads(topic) {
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
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	id, err := v.assembly.Env.ClusterID(ctx, component)
	if err == nil {
		v.clusters[component] = id
	}
	return id, err
}
