// Package pubsub publishes records through a Dapr pubsub component.
package pubsub

import (
	"bytes"
	"context"

	"sluice/app/internal/config"
	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/format/rebus"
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
	// rebus takes the encoder's place unless it is nil.
	rebus *rebus.Writer
	byKey bool
	// verbatim passes Kafka's headers on as they are, where the encoder would rename some.
	verbatim bool
	// relabels says that values are written in a format of the sink's own choice.
	relabels bool
	headers  []record.Header
}

// Source is what a sink asks a Kafka source before it first writes to a topic.
type Source interface {
	// Vet refuses a topic that the source would read again.
	Vet(ctx context.Context, component, topic string) error
	// TopicConfig gives the settings that a copy of one of the source's topics should have.
	TopicConfig(topic string) map[string]string
}

// From tells the sink its source.
func (s *Sink) From(source Source) *Sink {
	s.source = source
	return s
}

// NewSink makes the sink of the lane that topics belongs to.
func NewSink(settings *config.PubSub, topics *pipeline.Topics) *Sink {
	r := newRouter(topics, settings.Component, settings.Topic, settings.CreateTopic)
	r.toKafka, r.keepsPartitions, r.mirrors = settings.ToKafka, settings.Partition == "source", settings.Mirrors
	var writer *rebus.Writer
	if settings.Format == config.FormatRebus {
		writer = rebus.NewWriter(rebus.Options{Type: settings.Event.Type, Gzip: settings.Gzip})
	}
	return &Sink{
		router: r, rebus: writer, byKey: settings.Partition == "key",
		verbatim: settings.Verbatim, relabels: settings.ValueFormat != nil,
		encoder: cloudevent.NewEncoder(cloudevent.Options{
			Mode: modes[settings.Format], Type: settings.Event.Type, Source: settings.Event.Source,
			HeaderExtensions: settings.Event.HeaderExtensions,
		}),
	}
}

// Write implements pipeline.Sink.
func (s *Sink) Write(ctx context.Context, records []record.Record, effects *pipeline.Effects) (int, error) {
	for i := range records {
		r := &records[i]
		to, err := s.topicFor(ctx, r.Origin)
		if err != nil {
			return i, err
		}
		out := commit.Record{Partition: partition(r, s.byKey), Time: r.Time, Key: r.Key, Value: r.Value, Headers: r.Headers}
		switch {
		case s.rebus != nil:
			err = s.asRebus(r, to, &out)
		case !s.verbatim || len(r.Attributes) > 0:
			out.Value, out.Headers, err = s.encoder.Encode(r)
		case s.relabels && len(r.ContentType) > 0:
			out.Headers = s.relabel(r)
		}
		if err != nil {
			return i, &pipeline.BadRecordError{Cause: err}
		}
		if err := effects.Publish(to, &out); err != nil {
			return i, err
		}
	}
	return len(records), nil
}

// relabel corrects a content-type header that names the format in which the value was read.
func (s *Sink) relabel(r *record.Record) []record.Header {
	s.headers = append(s.headers[:0], r.Headers...)
	for i, h := range s.headers {
		if bytes.EqualFold(h.Key, []byte("content-type")) {
			s.headers[i].Value = r.ContentType
		}
	}
	return s.headers
}

// partition keeps the records of one log that have no key together, and so in order.
func partition(r *record.Record, byKey bool) int32 {
	if byKey && r.Key != nil {
		return commit.ByKey
	}
	return r.Origin.Index
}
