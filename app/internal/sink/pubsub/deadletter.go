package pubsub

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/app/internal/config"
	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/components/commit"
)

const maxCauseBytes = 1024

// DeadLetter is the pipeline.Sink that puts the bad records of one lane aside as they came.
type DeadLetter struct {
	router
	pipeline  string
	asConnect bool
	raw       *cloudevent.Encoder
}

// NewDeadLetter makes the dead letter sink of the lane that topics belongs to.
func NewDeadLetter(pipelineName string, settings *config.DeadLetter, topics *pipeline.Topics) *DeadLetter {
	return &DeadLetter{
		router:    newRouter(topics, settings.Component, settings.Topic, settings.CreateTopic),
		pipeline:  pipelineName,
		asConnect: settings.ConnectHeaders,
		raw:       cloudevent.NewEncoder(cloudevent.Options{Mode: cloudevent.Raw}),
	}
}

// Write implements pipeline.Sink.
func (d *DeadLetter) Write(ctx context.Context, records []record.Record, effects *pipeline.Effects) (int, error) {
	for i := range records {
		r := &records[i]
		to, err := d.topicFor(ctx, r.Origin)
		if err != nil {
			return i, err
		}
		asItCame := *r
		asItCame.Fault = nil
		var fromKafka []record.Header // which need no renaming to be Kafka's
		if r.Origin.Siblings > 0 {
			fromKafka, asItCame.Headers = r.Headers, nil
		}
		value, headers, err := d.raw.Encode(&asItCame)
		if err != nil {
			return i, &pipeline.BadRecordError{Cause: err}
		}
		cause := d.causeHeaders(r)
		// The time is now, so that the topic's retention leaves time to look at it.
		letter := commit.Record{Partition: partition(r, true), Time: time.Now().UnixMilli(), Key: r.Key, Value: value, Headers: slices.Concat(headers, fromKafka, cause)}
		if letter.Size() > to.Limit {
			cutToFit(&letter, len(cause), to.Limit)
			letter.Partition = r.Origin.Index
		}
		if err := effects.Publish(to, &letter); err != nil {
			return i, err
		}
	}
	return len(records), nil
}

func (d *DeadLetter) causeHeaders(r *record.Record) []record.Header {
	cause := r.Fault.Error()
	headers := []record.Header{
		header("sluice-error", cause[:min(len(cause), maxCauseBytes)]),
		header("sluice-pipeline", d.pipeline),
		header("sluice-source", r.Origin.URI),
		header("sluice-partition", r.Origin.Partition),
		header("sluice-offset", strconv.FormatInt(r.Offset, 10)),
		header("sluice-time", time.UnixMilli(r.Time).UTC().Format(time.RFC3339Nano)),
		header("sluice-stamp", string(r.Stamp)),
		header("sluice-name", r.Origin.Name),
		header("sluice-index", strconv.Itoa(int(r.Origin.Index))),
		header("sluice-type", r.Origin.EventType),
	}
	if d.asConnect {
		headers = append(headers, d.connectHeaders(r)...)
	}
	if annotated, ok := errors.AsType[record.Annotated](r.Fault); ok {
		headers = append(headers, annotated.Headers()...)
	}
	return headers
}

// connectHeaders leaves out those that name Java classes.
func (d *DeadLetter) connectHeaders(r *record.Record) []record.Header {
	const prefix = "__connect.errors."
	cause, stage := r.Fault.Error(), "TRANSFORMATION"
	switch {
	case !errors.As(r.Fault, new(*record.MalformedError)):
		stage = "TASK_PUT"
	case strings.Contains(cause, "cannot read the key"):
		stage = "KEY_CONVERTER"
	case strings.Contains(cause, "cannot read the value"):
		stage = "VALUE_CONVERTER"
	}
	return []record.Header{
		header(prefix+"topic", r.Origin.Name),
		header(prefix+"partition", strconv.Itoa(int(r.Origin.Index))),
		header(prefix+"offset", strconv.FormatInt(r.Offset, 10)),
		header(prefix+"connector.name", d.pipeline),
		header(prefix+"task.id", "0"),
		header(prefix+"stage", stage),
		header(prefix+"exception.message", cause[:min(len(cause), maxCauseBytes)]),
	}
}

// cutToFit gives up the end of the value, then the message's headers, then its key. The whole
// message is still in the source, at the offset that our headers, the last ones, give.
func cutToFit(letter *commit.Record, ours, limit int) {
	value := letter.Value
	truncated := header("sluice-truncated", strconv.Itoa(len(value)))
	letter.Value, letter.Headers = nil, append(letter.Headers, truncated)
	if letter.Size() > limit {
		letter.Headers = letter.Headers[len(letter.Headers)-ours-1:]
	}
	if letter.Size() > limit {
		letter.Key = nil
	}
	letter.Value = value[:min(len(value), max(limit-letter.Size(), 0))]
}

func header(name, value string) record.Header {
	return record.Header{Key: []byte(name), Value: []byte(value)}
}
