package assemble

import (
	"context"

	"sluice/app/internal/config"
	"sluice/app/internal/format/rebus"
	"sluice/app/internal/source/kafka"
)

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
		if options.Hidden, err = a.Env.StateTopics(ctx); err != nil {
			return nil, err
		}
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
