// Package saga brings the messages of each saga to one lane, and reads what the lanes have stored.
package saga

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"sluice/app/internal/config"
	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/format/jsontext"
	"sluice/app/internal/format/rebus"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/app/internal/sink/function/bytype"
	"sluice/components/commit"
)

const (
	// Stage names the loop that reads the saga's topic, and so its group and lanes.
	Stage = "saga"
	// maxIDBytes keeps an id, escaped, within the limit of a state key.
	maxIDBytes = 1024
)

// Sorter is the pipeline.Sink that writes each event to the saga's topic, keyed by its correlation id.
type Sorter struct {
	// ReadsRebus lets deferred messages through to be held, though they belong to no saga yet.
	ReadsRebus bool

	places  bytype.Map[string]
	lanes   uint32
	encoder *cloudevent.Encoder
	to      *pipeline.Topic
}

// NewSorter takes an encoder in structured mode.
func NewSorter(settings *config.Saga, encoder *cloudevent.Encoder, to *pipeline.Topic) *Sorter {
	return &Sorter{places: settings.Correlate, lanes: uint32(settings.Lanes), encoder: encoder, to: to}
}

// Write implements pipeline.Sink.
func (s *Sorter) Write(_ context.Context, records []record.Record, effects *pipeline.Effects) (int, error) {
	// With its own time, an old event could be deleted from the topic before it is read.
	now := time.Now().UnixMilli()
	for i := range records {
		event, headers, err := s.encoder.Encode(&records[i])
		var id []byte
		if err == nil {
			id, err = s.correlate(&records[i], event)
		}
		if err != nil {
			return i, &pipeline.BadRecordError{Cause: err}
		}
		// Unlike a partitioner's choice, this stays the same if somebody adds partitions.
		partition := int32(crc32.ChecksumIEEE(id) % s.lanes)
		if err := effects.Publish(s.to, &commit.Record{Partition: partition, Time: now, Key: id, Value: event, Headers: headers}); err != nil {
			return i, err
		}
	}
	return len(records), nil
}

func (s *Sorter) correlate(r *record.Record, event cloudevent.Event) ([]byte, error) {
	if s.ReadsRebus && rebus.IsDeferred(r.Headers) {
		if r.Key != nil {
			return r.Key, nil
		}
		return []byte(event.Attribute("id")), nil
	}
	eventType := event.Attribute("type")
	place, found := s.places.Lookup(eventType)
	if !found {
		return nil, fmt.Errorf("type %.200q is not in saga.correlate; add it, or filter it out", eventType)
	}
	id := idAt(place, r, event)
	if len(id) == 0 || len(id) > maxIDBytes || !cloudevent.IsString(id) {
		return nil, fmt.Errorf("%s of this %.200q is no saga id, which is a number or up to %d bytes of text without control characters", place, eventType, maxIDBytes)
	}
	return id, nil
}

func idAt(place string, r *record.Record, event cloudevent.Event) []byte {
	if name, ok := strings.CutPrefix(place, "header."); ok {
		for _, header := range r.Headers {
			if bytes.EqualFold(header.Key, []byte(name)) {
				return header.Value
			}
		}
		return nil
	}
	if place == "key" {
		return r.Key
	}
	if place != "data" && !strings.HasPrefix(place, "data.") {
		return []byte(event.Attribute(place))
	}
	value := []byte(event)
	for name := range strings.SplitSeq(place, ".") {
		if value = member(value, name); value == nil {
			return nil
		}
	}
	if value[0] == '"' {
		if text, ok := jsontext.AppendUnquoted(nil, value); ok {
			return text
		}
	}
	if value[0] == '-' || value[0]-'0' < 10 {
		return value
	}
	return nil
}

func member(object []byte, name string) []byte {
	var memory [64]byte
	for quoted, value := range jsontext.Members(object) {
		if text, _ := jsontext.AppendUnquoted(memory[:0], quoted); string(text) == name {
			return value
		}
	}
	return nil
}
