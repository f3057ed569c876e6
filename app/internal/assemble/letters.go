package assemble

import (
	"context"
	"regexp"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/sink/pubsub"
	"sluice/app/internal/source/kafka"
)

func (a *Assembly) newDeadLetter(s *pipeline.Session) pipeline.Sink {
	letters := pubsub.NewDeadLetter(a.Settings.Name, a.Settings.DeadLetter, s.Topics)
	if a.Settings.ReadsRebus() {
		return pubsub.NewErrorQueue(letters, a.Settings.Source.Kafka)
	}
	return letters
}

// LetterSource reads the dead letter topics that match a pattern, and stores nothing. The caller must close it.
// It takes apart the letters of a Kafka source as that did their records, and leaves other letters' headers alone.
func (a *Assembly) LetterSource(ctx context.Context, pattern string) (pipeline.Source, error) {
	name := a.Settings.DeadLetter.Component
	pattern = regexp.QuoteMeta(a.Env.Resources.TopicPrefix(name)) + pattern
	settings := &config.Kafka{Component: name, Pattern: pattern, Lanes: 1}
	return a.KafkaSource(ctx, settings, kafka.Options{Events: a.Settings.Source.Kafka != nil && a.readsEvents()})
}

// readsEvents reports whether the sink needs a Kafka record's content type and attributes apart from its headers.
func (a *Assembly) readsEvents() bool {
	sink := a.Settings.Sink
	return !a.Settings.ReadsRebus() && sink.MongoDB == nil && (sink.PubSub == nil || !sink.PubSub.Verbatim)
}
