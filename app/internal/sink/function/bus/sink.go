// Package bus is the one-way client: it applies the effects that HTTP senders ask for, with no function.
// docs/rebus.md gives the rules.
package bus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"

	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/app/internal/sink/function/effect"
)

// Stage names the loop that keeps deferred messages, and so its topic, group and lane.
const Stage = "deferred"

// Parse reads a request, which is a document of effects that has only messages.
func Parse(text []byte) (*effect.Document, error) {
	d, err := effect.Parse(bytes.TrimPrefix(text, []byte("\ufeff")))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the request cannot be read: %w", err)
	case d.Reply != nil || len(d.Timers)+len(d.Cancel) > 0 || d.State != nil || d.Complete:
		return nil, errors.New("the request has an effect that only a function may ask for; use send and publish, with after or at to defer")
	case !d.Acts():
		return nil, errors.New("the request has no message; add send or publish")
	}
	return d, nil
}

// Sink takes records that hold a request, and those of source.http, which are events.
type Sink struct {
	lane   *effect.Lane
	events *cloudevent.Encoder
}

// NewSink takes settings that have a Relay.
func NewSink(ctx context.Context, settings *effect.Settings, session *pipeline.Session) (*Sink, error) {
	lane, err := effect.Open(ctx, settings, session)
	return &Sink{lane: lane, events: cloudevent.NewEncoder(cloudevent.Options{ExtendExisting: true})}, err
}

// Write implements pipeline.Sink. The messages of one record go into one commit.
func (s *Sink) Write(ctx context.Context, records []record.Record, effects *pipeline.Effects) (int, error) {
	for i := range records {
		r := &records[i]
		document, err := s.read(r)
		if err != nil {
			return i, &pipeline.BadRecordError{Cause: err}
		}
		cause := &effect.Cause{Key: r.Key, Headers: r.Headers, Salt: string(r.Stamp) + strconv.FormatInt(r.Offset, 10)}
		if err := s.lane.Apply(ctx, effects, cause, document); err != nil {
			return i, err
		}
	}
	return len(records), nil
}

func (s *Sink) read(r *record.Record) (*effect.Document, error) {
	if len(r.Attributes) == 0 {
		return Parse(r.Value)
	}
	event, err := s.events.Existing(r)
	return &effect.Document{Event: event}, err
}
