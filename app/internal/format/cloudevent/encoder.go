// Package cloudevent writes records as CloudEvents in the Kafka binding. docs/events.md gives the rules.
package cloudevent

import (
	"cmp"
	"errors"
	"fmt"

	"sluice/app/internal/format/jsontext"
	"sluice/app/internal/record"
)

// Mode is where an event's attributes go.
type Mode int

const (
	// Structured puts attributes and data in one JSON value.
	Structured Mode = iota
	// Binary puts the attributes in ce_ headers and leaves the data as it is.
	Binary
	// Raw makes no event.
	Raw
)

// Options shape the events that an Encoder makes. Only the last two touch those that it passes on.
type Options struct {
	Mode Mode
	// Type and Source, if set, replace those of the record's Origin.
	Type, Source string
	// HeaderExtensions also carries headers as extension attributes.
	HeaderExtensions bool
	// ExtendExisting carries trace context, and what HeaderExtensions asks for, in existing events too.
	ExtendExisting bool
	// Overrides are extensions that every event gets, in place of any of the same name.
	Overrides []record.Header
}

// Validate reports a Type or Source that no event may have. Encode would fail on every record.
func (o Options) Validate() error {
	var problems []error
	if o.Type != "" && !isName([]byte(o.Type)) {
		problems = append(problems, fmt.Errorf("event type %q is blank or holds control characters", o.Type))
	}
	if o.Source != "" && !isSource([]byte(o.Source)) {
		problems = append(problems, fmt.Errorf("event source %q is not a URI reference, such as /shop/orders", o.Source))
	}
	for _, override := range o.Overrides {
		if !isAttributeName(override.Key) || isCore(override.Key) || !isString(override.Value) {
			problems = append(problems, fmt.Errorf("extension %q needs a name of lower-case letters and digits that is no core attribute's, and a value without control characters", override.Key))
		}
	}
	return errors.Join(problems...)
}

// Encoder encodes records for one goroutine, reusing its memory.
type Encoder struct {
	options Options

	origin      *record.Origin
	identity    identity // of origin
	clock       clock
	media       mediaCache
	knownSource []byte // the last source of an existing event that proved valid

	value      []byte
	headers    []record.Header
	attributes []attribute
	cleanNames [][]byte
	scratch    []byte // what headers and attributes point into
}

// NewEncoder makes an Encoder.
func NewEncoder(options Options) *Encoder {
	return &Encoder{options: options, scratch: make([]byte, 0, 256)}
}

// Encode gives a record's Kafka value and headers. They point into the record and the Encoder, and
// are valid until the next call. An error makes the record a bad one.
func (e *Encoder) Encode(r *record.Record) (value []byte, headers []record.Header, err error) {
	if r.Fault != nil {
		return nil, nil, r.Fault
	}
	e.headers, e.attributes, e.scratch = e.headers[:0], e.attributes[:0], e.scratch[:0]
	if e.options.Mode == Raw {
		value = e.raw(r)
	} else if value, err = e.event(r); err != nil {
		return nil, nil, err
	}
	for _, header := range r.Headers {
		if needsRenaming(header.Key) {
			header.Key = e.join(renamePrefix, header.Key)
		}
		e.headers = append(e.headers, header)
	}
	return value, e.headers, nil
}

func (e *Encoder) raw(r *record.Record) []byte {
	if len(r.ContentType) > 0 {
		e.addHeader(headerContentType, r.ContentType)
	}
	for _, a := range r.Attributes {
		e.addHeader(e.join(attributePrefix, a.Key), a.Value)
	}
	return r.Value
}

// Existing gives the event that a record is, or what keeps it from being one. It is for an Encoder in
// structured mode, and is valid until the next call.
func (e *Encoder) Existing(r *record.Record) (Event, error) {
	e.headers, e.attributes, e.scratch = e.headers[:0], e.attributes[:0], e.scratch[:0]
	label, facts := e.inspect(r)
	if event, ok := e.existing(r, label, facts); ok {
		return event, nil
	}
	var err error
	if unpacker := new(Unpacker); len(r.Attributes) > 0 && !label.claimsEvent {
		err = unpacker.Binary(r)
	} else {
		err = unpacker.Structured(r.Value, new(record.Record))
	}
	return nil, cmp.Or(err, errors.New("it is not a CloudEvent in JSON"))
}

func (e *Encoder) inspect(r *record.Record) (label *media, facts jsontext.Facts) {
	if label = e.media.lookup(r.ContentType); label.mayBeJSON {
		facts = jsontext.Inspect(r.Value, "specversion")
	}
	return label, facts
}

func (e *Encoder) existing(r *record.Record, label *media, facts jsontext.Facts) (_ []byte, ok bool) {
	var data payload
	if len(r.Attributes) > 0 && !label.claimsEvent {
		data, ok = e.readBinary(r, label, facts)
	} else if facts.HasMember {
		if data, ok = e.readStructured(r.Value); ok {
			e.setAside(r.Attributes)
		}
	}
	if !ok {
		return nil, false
	}
	if e.options.ExtendExisting {
		e.carryHeaders(r.Headers)
	}
	e.override()
	return e.passOn(data), true
}

// event passes on the event that the record is, or else makes one.
func (e *Encoder) event(r *record.Record) ([]byte, error) {
	label, facts := e.inspect(r)
	if len(r.Attributes) > 0 || facts.HasMember {
		if event, ok := e.existing(r, label, facts); ok {
			return event, nil
		}
	}

	e.attributes = e.attributes[:0]
	e.setAside(r.Attributes)
	if label.kind == mediaNone && len(r.ContentType) > 0 || label.claimsEvent {
		e.addHeader(headerOriginalContentType, r.ContentType)
		label = unlabelled
	}
	if label.kind == mediaNone {
		label = guessMedia(r.Value, facts)
	}
	return e.wrap(r, payload{r.Value, label, formOf(r.Value, label, facts)})
}
