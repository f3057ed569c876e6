// Package pubsub publishes records through a Dapr pubsub component.
package pubsub

import (
	"context"

	"sluice/app/internal/config"
	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/components/commit"
)

var modes = map[string]cloudevent.Mode{
	"cloudevents":        cloudevent.Structured,
	"cloudevents-binary": cloudevent.Binary,
	"raw":                cloudevent.Raw,
}

// Sink is the pipeline.Sink of one lane.
type Sink struct {
	router
	encoder *cloudevent.Encoder
	byKey   bool
}

// NewSink makes the sink of the lane that topics belongs to.
func NewSink(settings *config.PubSub, topics *pipeline.Topics) *Sink {
	return &Sink{
		router: newRouter(topics, settings.Component, settings.Topic, settings.CreateTopic),
		byKey:  settings.Partition == "key",
		encoder: cloudevent.NewEncoder(cloudevent.Options{
			Mode: modes[settings.Format], Type: settings.Event.Type, Source: settings.Event.Source,
			HeaderExtensions: settings.Event.HeaderExtensions,
		}),
	}
}

// Write implements pipeline.Sink.
func (s *Sink) Write(_ context.Context, records []record.Record, effects *pipeline.Effects) (int, error) {
	for i := range records {
		r := &records[i]
		value, headers, err := s.encoder.Encode(r)
		if err != nil {
			return i, &pipeline.BadRecordError{Cause: err}
		}
		out := commit.Record{Partition: partition(r, s.byKey), Time: r.Time, Key: r.Key, Value: value, Headers: headers}
		if err := effects.Publish(s.topicFor(r.Origin), &out); err != nil {
			return i, err
		}
	}
	return len(records), nil
}

// partition keeps the records of one log that have no key together, and so in order.
func partition(r *record.Record, byKey bool) int32 {
	if byKey && r.Key != nil {
		return commit.ByKey
	}
	return r.Origin.Index
}
