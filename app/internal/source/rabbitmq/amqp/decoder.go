// Package amqp turns the AMQP 1.0 messages that a RabbitMQ stream stores into records, without
// allocating. docs/events.md gives the form that each value takes.
package amqp

import (
	"fmt"
	"time"

	"sluice/app/internal/config"
	"sluice/app/internal/record"
)

// Places in the properties section.
const (
	fieldMessageID     = 0
	fieldCorrelationID = 5
	fieldContentType   = 6
	fieldCreationTime  = 9
	noField            = -1
)

const filterAnnotation = "x-stream-filter-value"

// maxClockLead is how far a creation time may lie after the time that the broker stored the message.
// Kafka 4 refuses a timestamp more than an hour ahead; the other half allows for the brokers' clocks.
const maxClockLead = int64(30 * time.Minute / time.Millisecond)

// Decoder decodes messages by one source's settings. It is safe for concurrent use.
type Decoder struct {
	keyField           int
	keyProperty        string
	applicationHeaders bool
	protocolHeaders    bool
	asConnect          bool

	filterValues    map[string]bool // nil: no filter
	filterProperty  string
	matchUnfiltered bool
}

// NewDecoder uses the settings Key, Headers, Mapping and Filter.
func NewDecoder(settings *config.RabbitMQ) *Decoder {
	d := &Decoder{
		keyField:           noField,
		asConnect:          settings.Mapping == "connect",
		applicationHeaders: settings.Headers != "none" && settings.Headers != "amqp",
		protocolHeaders:    settings.Headers == "amqp" || settings.Headers == "all",
	}
	switch settings.Key.Kind {
	case "messageId":
		d.keyField = fieldMessageID
	case "correlationId":
		d.keyField = fieldCorrelationID
	case "property":
		d.keyProperty = settings.Key.Property
	}
	if filter := settings.Filter; filter != nil {
		d.filterValues, d.filterProperty, d.matchUnfiltered = map[string]bool{}, filter.Property, filter.MatchUnfiltered
		if d.filterProperty == "" {
			d.filterProperty = filterAnnotation
		}
		for _, accepted := range filter.Values {
			d.filterValues[accepted] = true
		}
	}
	return d
}

// Decode fills a record whose Origin, Offset, Stamp and Time (its chunk's) are set and whose other
// fields are zero. What it fills in points into message and arena. An unreadable message becomes a
// record with a Fault. Only a message that the filter rejects is not kept.
func (d *Decoder) Decode(message []byte, into *record.Record, arena *Arena) (keep bool) {
	r := reader{arena: arena, emptyItems: len(message) + SpareEmptyItems}
	textMark, headerMark, stored := len(arena.text), len(arena.headers), into.Time

	var s sections
	r.split(message, &s)
	if keep = d.filterValues == nil || d.matches(&r, &s); keep && d.asConnect {
		d.fillAsConnect(&r, &s, into)
	} else if keep {
		d.fill(&r, &s, into)
	}
	if keep && r.err == nil {
		return true
	}
	arena.truncate(textMark, headerMark)
	if r.err == nil {
		return false
	}
	*into = record.Record{
		Origin: into.Origin, Offset: into.Offset, Stamp: into.Stamp, Time: stored,
		Value: message, Fault: fmt.Errorf("cannot read the message as AMQP 1.0: %w", r.err),
	}
	return true
}

// HasFilterValue reports whether a message holds a value where the filter looks for it.
func (d *Decoder) HasFilterValue(message []byte) bool {
	var (
		r reader
		s sections
	)
	r.split(message, &s)
	return r.property(&s, d.filterProperty).code != codeNull
}

func (d *Decoder) matches(r *reader, s *sections) bool {
	text := r.text(r.property(s, d.filterProperty))
	if text == nil {
		return d.matchUnfiltered
	}
	return d.filterValues[string(text)]
}

// property also looks among the annotations, where RabbitMQ 3.13 and later put x- headers.
func (r *reader) property(s *sections, name string) value {
	if found := r.lookup(s.lists[sectionApplication], name); found.code != codeNull {
		return found
	}
	return r.lookup(s.lists[sectionAnnotations], name)
}

func (d *Decoder) fill(r *reader, s *sections, into *record.Record) {
	r.unnestBody(s)
	into.Value, into.ContentType = r.body(s)

	for place, fields := 0, s.lists[sectionProperties]; fields.left > 0 && place <= fieldCreationTime; place++ {
		place += fields.skipNulls()
		switch field := r.take(&fields); {
		case place == d.keyField:
			into.Key = r.text(field)
		case place == fieldContentType && field.isText() && len(field.data) > 0:
			into.ContentType = field.data
		case place == fieldCreationTime && field.code == codeTimestamp:
			into.Time = plausibleTime(field.signed(), into.Time)
		}
	}
	if d.keyProperty != "" {
		into.Key = r.text(r.property(s, d.keyProperty))
	}

	isEvent := r.isEvent(s.lists[sectionApplication])
	if isEvent {
		into.Attributes = r.attributes(s.lists[sectionApplication])
	}
	first := len(r.arena.headers)
	if d.applicationHeaders {
		r.applicationHeaders(s, isEvent)
	}
	if d.protocolHeaders {
		r.protocolHeaders(s)
	}
	into.Headers = r.arena.headersSince(first)
}

// plausibleTime picks a time that both RFC 3339 and Kafka can hold, and that a replay repeats.
func plausibleTime(created, stored int64) int64 {
	if created > maxMillis {
		// RabbitMQ 3.10 takes AMQP 1.0's milliseconds for seconds, as any version does when
		// an AMQP 0-9-1 publisher sends milliseconds.
		created /= 1000
	}
	if created <= 0 || created > min(maxMillis, stored+maxClockLead) {
		return stored
	}
	return created
}
