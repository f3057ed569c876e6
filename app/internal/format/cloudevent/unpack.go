package cloudevent

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"sluice/app/internal/format/jsontext"
	"sluice/app/internal/record"
)

// Unpacker reads the events that senders bring, by the rules under which an Encoder passes them on.
// Its zero value is ready for one goroutine.
type Unpacker struct{ e Encoder }

// Binary checks the Attributes and ContentType of a record.
func (u *Unpacker) Binary(r *record.Record) error {
	e := &u.e
	e.attributes, e.headers, e.scratch = e.attributes[:0], e.headers[:0], e.scratch[:0]
	label := e.media.lookup(r.ContentType)
	if _, ok := e.readBinary(r, label, jsontext.Facts{}); ok {
		return nil
	}
	attributes := make([]attribute, len(r.Attributes))
	for i, a := range r.Attributes {
		attributes[i] = attribute{name: a.Key, value: a.Value}
	}
	return cmp.Or(e.blame(attributes), errors.New("the content type is not a media type, such as application/json"))
}

// Structured gives a record the Attributes, ContentType and Value of a JSON event, as if it had come
// in binary mode. They may point into text, but not into the Unpacker.
func (u *Unpacker) Structured(text []byte, r *record.Record) error {
	if !jsontext.Inspect(text, "").Valid {
		return fmt.Errorf("the event is not valid JSON in UTF-8, nested at most %d deep", jsontext.MaxDepth)
	}
	e := &u.e
	e.attributes, e.scratch = e.attributes[:0], []byte{}
	data, ok := e.readStructured(text)
	defer func() { e.scratch = nil }() // It is the record's now.
	if !ok {
		return e.blameMembers(text)
	}
	r.Attributes = make([]record.Header, 0, len(e.attributes)+2)
	add := func(bare bool) {
		for _, a := range e.attributes {
			if a.unquoted == bare {
				r.Attributes = append(r.Attributes, record.Header{Key: a.name, Value: a.value})
			}
		}
	}
	add(true)
	r.BareAttributes = uint8(len(r.Attributes)) // The required ones, which are strings, leave fewer than 256.
	add(false)
	r.Attributes = append(r.Attributes, record.Header{Key: soundEvent[0].name, Value: specVersion})
	r.Value, r.ContentType = data.bytes, data.media.text
	if data.media.claimsEvent {
		// As the record's content type, it would make the data be taken for the event.
		r.Attributes, r.ContentType = append(r.Attributes, record.Header{Key: []byte("datacontenttype"), Value: r.ContentType}), nil
	}
	return nil
}

// soundEvent has the required attributes, for trying out others one at a time.
var soundEvent = []attribute{
	{name: []byte("specversion"), value: specVersion}, {name: []byte("id"), value: []byte("1")},
	{name: []byte("source"), value: []byte("/")}, {name: []byte("type"), value: []byte("t")},
}

var attributeForms = map[string]string{
	"specversion":     `the string "1.0"`,
	"id":              "a string that is not blank",
	"type":            "a string that is not blank",
	"subject":         "a string that is not blank",
	"source":          "a URI reference, such as /shop/orders",
	"time":            "an RFC 3339 time, such as 2026-01-31T08:00:00Z",
	"dataschema":      "an absolute URI",
	"datacontenttype": "a media type, such as application/json",
}

// blame finds what is wrong with an event's attributes, if anything is.
func (e *Encoder) blame(attributes []attribute) error {
	if len(attributes) > MaxAttributes {
		return fmt.Errorf("the event has over %d attributes", MaxAttributes)
	}
	named := func(name []byte) func(attribute) bool {
		return func(a attribute) bool { return bytes.Equal(a.name, name) }
	}
	for i, a := range attributes {
		e.attributes = slices.DeleteFunc(append(e.attributes[:0], soundEvent...), named(a.name))
		admitted := e.admit(a)
		contentType, sound := e.checkCore()
		switch {
		case !isAttributeName(a.name):
			return fmt.Errorf(`%.64q cannot name an attribute; use only lower-case letters and digits, and not "data"`, a.name)
		case slices.ContainsFunc(attributes[:i], named(a.name)):
			return fmt.Errorf("the attribute %.64s is given twice", a.name)
		case !admitted || !sound || a.unquoted && !isBooleanOrInteger(a.value) || len(contentType) > 0 && e.media.lookup(contentType).kind == mediaNone:
			form := cmp.Or(attributeForms[string(a.name)], "a boolean, a 32-bit integer, or a UTF-8 string without control characters")
			return fmt.Errorf("the attribute %.64s must be %s", a.name, form)
		}
	}
	for _, required := range soundEvent {
		if !slices.ContainsFunc(attributes, named(required.name)) {
			return fmt.Errorf("the attribute %s is missing", required.name)
		}
	}
	return nil
}

func (e *Encoder) blameMembers(text []byte) error {
	if bytes.TrimSpace(text)[0] != '{' {
		return errors.New("the event is not a JSON object; send an array of events as application/cloudevents-batch+json")
	}
	var attributes []attribute
	for quotedName, value := range jsontext.Members(text) {
		name, _ := e.unquote(quotedName)
		if string(name) == "data" || string(name) == "data_base64" || value[0] == 'n' || len(attributes) > MaxAttributes {
			continue
		}
		a := attribute{name: name, value: value, unquoted: true}
		if content, ok := e.unquote(value); ok {
			a.value, a.unquoted = content, false
		}
		attributes = append(attributes, a)
	}
	return cmp.Or(e.blame(attributes),
		errors.New("the event may have one of data, which is a string unless datacontenttype is JSON, and data_base64, which is padded base64"))
}
