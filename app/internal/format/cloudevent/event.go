package cloudevent

import (
	"bytes"
	"iter"

	"sluice/app/internal/format/jsontext"
)

// ContentType is the media type of an Event.
const ContentType = "application/cloudevents+json"

// Event is a valid event in structured form, as an Encoder writes it.
type Event []byte

// Attributes yields each name with its value in the canonical string form.
func (e Event) Attributes() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for quoted, value := range jsontext.Members(e) {
			name := quoted[1 : len(quoted)-1]
			if string(name) == "data" || string(name) == "data_base64" {
				continue
			}
			switch {
			case value[0] != '"':
			case bytes.IndexByte(value, '\\') < 0:
				value = value[1 : len(value)-1]
			default:
				value, _ = jsontext.AppendUnquoted(nil, value) // an attribute holds no lone surrogate
			}
			if !yield(name, value) {
				return
			}
		}
	}
}

// Attribute gives "" for one that the event lacks.
func (e Event) Attribute(wanted string) string {
	for name, value := range e.Attributes() {
		if string(name) == wanted {
			return string(value)
		}
	}
	return ""
}

// With adds an attribute that the event lacks, unless value is empty. It may reuse the event's memory.
func (e Event) With(name, value string) Event {
	if value == "" {
		return e
	}
	e = append(append(append(e[:len(e)-1], ',', '"'), name...), '"', ':')
	return append(jsontext.AppendQuoted(e, []byte(value)), '}')
}
