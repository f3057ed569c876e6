package effect

import (
	"sluice/app/internal/config"
	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/record"
)

// Intent is how a message was addressed.
type Intent string

// The intents.
const (
	Sent      Intent = "send"
	Published Intent = "publish"
	Replied   Intent = "reply"
)

// Message is ready for its topic, in no wire form yet. A deferred one is stored as this.
type Message struct {
	Intent Intent `json:"intent"`
	Topic  string `json:"topic"`
	// Event has the attributes correlationid, causationid, replyto and inreplyto where they apply.
	Event   cloudevent.Event `json:"event"`
	Key     []byte           `json:"key"`
	Headers []record.Header  `json:"headers,omitempty"`
	// Hops is how many messages led to this one, and Held says that it was deferred.
	Hops int  `json:"hops,omitempty"`
	Held bool `json:"held,omitempty"`
}

// Format is a wire form, for one goroutine.
type Format interface {
	// Encode gives a Kafka key, value and headers, which are valid until the next call.
	Encode(*Message) (key, value []byte, headers []record.Header, err error)
}

// Formats has a constructor for each value of output.format.
var Formats = map[string]func(*config.FunctionOutput) Format{
	config.FormatRebus: newRebusFormat,
	"cloudevents": func(*config.FunctionOutput) Format {
		return eventFormat{cloudevent.NewEncoder(cloudevent.Options{Mode: cloudevent.Structured})}
	},
	"cloudevents-binary": func(*config.FunctionOutput) Format {
		return eventFormat{cloudevent.NewEncoder(cloudevent.Options{Mode: cloudevent.Binary})}
	},
}

type eventFormat struct{ encoder *cloudevent.Encoder }

var structured = []byte(cloudevent.ContentType)

func (f eventFormat) Encode(m *Message) (key, value []byte, headers []record.Header, err error) {
	value, headers, err = f.encoder.Encode(&record.Record{Origin: &nowhere, Value: m.Event, ContentType: structured, Headers: m.Headers})
	return m.Key, value, headers, err
}

// nowhere has no type or source, so an Encoder refuses to wrap what is not an event already.
var nowhere = record.Origin{Name: "a function"}
