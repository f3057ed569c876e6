package assemble

import (
	"context"
	"os"
	"regexp"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/source/kafka"
)

// LetterSource reads the dead letter topics that match a pattern, and stores nothing. The caller must close it.
// It takes apart the letters of a Kafka source as that did their records, and leaves other letters' headers alone.
func (a *Assembly) LetterSource(ctx context.Context, pattern string) (pipeline.Source, error) {
	name := a.Settings.DeadLetter.Component
	if component := a.Env.Resources.Component(name); component != nil && component.NamespaceScoped() {
		pattern = regexp.QuoteMeta(os.Getenv("NAMESPACE")) + pattern
	}
	settings := &config.Kafka{Component: name, Pattern: pattern, Lanes: 1}
	return a.KafkaSource(ctx, settings, kafka.Options{Events: a.Settings.Source.Kafka != nil && a.readsEvents()})
}

// readsEvents reports whether the sink needs a Kafka record's content type and attributes apart from its headers.
func (a *Assembly) readsEvents() bool {
	sink := a.Settings.Sink
	return !a.Settings.ReadsRebus() && sink.MongoDB == nil && (sink.PubSub == nil || !sink.PubSub.Verbatim)
}
