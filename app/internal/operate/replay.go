package operate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/supervisor"
	"sluice/components/kafkaconf"
)

// Replay asks for the records from one place up to another to go through the transforms into a topic.
type Replay struct {
	Selection
	From string `json:"from"`
	// To is by default the end.
	To    string `json:"to,omitempty"`
	Topic string `json:"topic"`
	// Component is a pubsub, by default the one that the pipeline uses.
	Component      string `json:"component,omitempty"`
	SkipBadRecords bool   `json:"skipBadRecords,omitempty"`
}

// Replay keeps a position for each From and topic, so that a repeat, even with a later To, sends no record twice.
func (o *Operator) Replay(ctx context.Context, ask Replay, report func(Progress) error) error {
	ctx, done := o.begin(ctx)
	defer done()
	p, err := o.find(ask.Pipeline)
	if err != nil {
		return err
	}
	if !p.Settings.Source.KeepsLog() {
		return noLog(p)
	}
	from, fromErr := parsePlace("from", ask.From)
	to, toErr := parsePlace("to", cmp.Or(ask.To, end.word))
	settings, err := ask.settings(p)
	if err := cmp.Or(fromErr, toErr, err); err != nil {
		return err
	}
	if from.word+to.word == "" && from.isOffset() == to.isOffset() && to.Offset <= from.Offset && !to.Time.After(from.Time) {
		return refuse(ErrInvalid, "to must come after from, as the replay ends just before it")
	}
	a, err := o.rebuild(ctx, p, settings)
	if err != nil {
		return refuse(ErrInvalid, "%v", err)
	}
	defer a.Close()
	spans, err := spansBetween(ctx, a.Stages[0].Source, ask.Partition, from, to)
	if err != nil {
		return err
	}
	id := sha256.Sum256(fmt.Appendf(nil, "%s %q %q", from, settings.Sink.PubSub.Component, ask.Topic))
	j := newJob(a.Stages[0], fmt.Sprintf("replay-%x", id[:8]), spans)
	j.explain = explainReplay
	return j.run(ctx, report)
}

func spansBetween(ctx context.Context, source pipeline.Source, wanted string, from, to place) ([]*span, error) {
	partitions, err := listPartitions(ctx, source, wanted)
	if err := cmp.Or(err, from.suits(partitions), to.suits(partitions)); err != nil {
		return nil, err
	}
	spans := make([]*span, len(partitions))
	for i, part := range partitions {
		if spans[i], err = part.between(ctx, from, to); err != nil {
			return nil, err
		}
	}
	return spans, nil
}

// settings have no dead letter topic, which has had these records' letters already.
func (r Replay) settings(p *supervisor.Pipeline) (*config.Pipeline, error) {
	settings := *p.Settings
	sink := config.PubSub{Format: "cloudevents", Partition: "key"}
	switch {
	case settings.Sink.PubSub != nil:
		sink = *settings.Sink.PubSub
	case settings.Source.Kafka != nil:
		sink.Format, sink.Verbatim, sink.Component = "raw", true, settings.Source.Kafka.Component
	case settings.DeadLetter != nil:
		sink.Component = settings.DeadLetter.Component
	}
	sink.Component, sink.Topic, sink.CreateTopic.Disabled = cmp.Or(r.Component, sink.Component), r.Topic, false
	switch kind := p.Env.Runtime.ComponentType(sink.Component); {
	case sink.Component == "":
		return nil, refuse(ErrInvalid, "pipeline %s uses no pubsub Component; name one with --component", r.Pipeline)
	case !strings.HasPrefix(kind, "pubsub."):
		return nil, refuse(ErrInvalid, "there is no pubsub Component %q for this app; check --component", sink.Component)
	case r.Topic == "" || strings.HasPrefix(kind, "pubsub.kafka") && !kafkaconf.ValidTopic(strings.ReplaceAll(r.Topic, "$source", "x")):
		return nil, refuse(ErrInvalid, "topic is %.300q; %s", r.Topic, kafkaconf.TopicRule)
	}
	settings.Sink, settings.DeadLetter, settings.OnBadRecord = config.Sink{PubSub: &sink}, nil, "stop"
	if r.SkipBadRecords {
		settings.OnBadRecord = "skip"
	}
	return &settings, nil
}

func explainReplay(err error) error {
	if fault, ok := errors.AsType[*pipeline.PartitionError](err); ok && fault.BadRecord != nil {
		return fmt.Errorf("bad record at offset %d of %s: %w; to go on without such records, repeat the command with --skip-bad-records",
			fault.BadRecord.Offset, fault.Partition, cmp.Or(errors.Unwrap(fault.Err), fault.Err))
	}
	return err
}
