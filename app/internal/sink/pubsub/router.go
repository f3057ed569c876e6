package pubsub

import (
	"strings"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/components/commit"
)

// router fills in $source.
type router struct {
	topics   *pipeline.Topics
	template commit.Topic
	bySource map[string]*pipeline.Topic

	lastOrigin *record.Origin
	lastTopic  *pipeline.Topic
}

func newRouter(topics *pipeline.Topics, component, name string, create config.CreateTopic) router {
	return router{topics: topics, bySource: map[string]*pipeline.Topic{}, template: commit.Topic{
		Component: component, Name: name,
		Create: !create.Disabled, Partitions: int32(create.Partitions), ReplicationFactor: int16(create.ReplicationFactor),
	}}
}

func (r *router) topicFor(origin *record.Origin) *pipeline.Topic {
	if origin == r.lastOrigin {
		return r.lastTopic
	}
	if r.bySource[origin.Name] == nil {
		topic := r.template
		topic.Name = strings.ReplaceAll(topic.Name, "$source", origin.Name)
		r.bySource[origin.Name] = r.topics.Add(topic)
	}
	r.lastOrigin, r.lastTopic = origin, r.bySource[origin.Name]
	return r.lastTopic
}
