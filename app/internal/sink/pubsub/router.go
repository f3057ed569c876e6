package pubsub

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/components/commit"
	"sluice/components/kafkaconf"
)

// router fills in $source, and shapes a topic after the one that its records come from.
type router struct {
	topics   *pipeline.Topics
	template commit.Topic
	bySource map[sourceTopic]*pipeline.Topic
	source   Source // may be nil

	toKafka, keepsPartitions, mirrors bool

	lastOrigin *record.Origin
	lastTopic  *pipeline.Topic
}

// sourceTopic has the partition count, so that a topic is opened again when its source has grown.
type sourceTopic struct {
	name       string
	partitions int32
}

func newRouter(topics *pipeline.Topics, component, name string, create config.CreateTopic) router {
	return router{topics: topics, bySource: map[sourceTopic]*pipeline.Topic{}, template: commit.Topic{
		Component: component, Name: name,
		Create: !create.Disabled, Partitions: int32(create.Partitions), ReplicationFactor: int16(create.ReplicationFactor),
	}}
}

func (r *router) topicFor(ctx context.Context, origin *record.Origin) (*pipeline.Topic, error) {
	if origin == r.lastOrigin {
		return r.lastTopic, nil
	}
	from := sourceTopic{origin.Name, origin.Siblings}
	if r.bySource[from] == nil {
		topic, err := r.describe(ctx, origin)
		if err != nil {
			return nil, err
		}
		r.bySource[from] = r.topics.Add(topic)
	}
	r.lastOrigin, r.lastTopic = origin, r.bySource[from]
	return r.lastTopic, nil
}

func (r *router) describe(ctx context.Context, origin *record.Origin) (commit.Topic, error) {
	topic := r.template
	topic.Name = strings.ReplaceAll(topic.Name, "$source", origin.Name)
	if r.toKafka && !kafkaconf.ValidTopic(topic.Name) {
		return topic, &pipeline.BadRecordError{Cause: fmt.Errorf("it is bound for topic %.300q, and %s", topic.Name, kafkaconf.TopicRule)}
	}
	topic.Partitions = cmp.Or(topic.Partitions, origin.Siblings)
	if r.keepsPartitions {
		topic.MinPartitions = origin.Siblings
	}
	if r.source == nil {
		return topic, nil
	}
	if r.mirrors {
		settings := url.Values{}
		for key, value := range r.source.TopicConfig(origin.Name) {
			settings.Set(key, value)
		}
		topic.Config = settings.Encode()
	}
	return topic, r.source.Vet(ctx, topic.Component, topic.Name)
}
