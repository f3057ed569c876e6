package rebus

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/record"
)

// timeLayout is .NET's round-trip format.
const timeLayout = "2006-01-02T15:04:05.0000000-07:00"

var (
	attributePrefix = []byte("ce_")
	emptyObject     = []byte("{}")
)

// Options shape what a Writer writes.
type Options struct {
	// Type is that of a record that is no event. By default it is the source's own.
	Type string
	// Queue is the sender's. A one-way client has none.
	Queue string
	Gzip  bool
}

// Envelope is what a message has beyond its event.
type Envelope struct {
	Published bool
	// Hops is how many messages led to this one.
	Hops int
	// DeferredTo is the queue of a message that was held until now.
	DeferredTo string
	// Forwarded says that the event was read from a Rebus message, which goes on as it came. Its
	// extensions only mirror its headers, and are left out.
	Forwarded bool
}

// Writer writes records as Rebus messages for one goroutine, reusing its memory.
type Writer struct {
	options Options
	events  *cloudevent.Encoder
	headers []record.Header
	scratch []byte
	zipped  bytes.Buffer
}

// NewWriter makes a Writer.
func NewWriter(options Options) *Writer {
	return &Writer{options: options, events: cloudevent.NewEncoder(cloudevent.Options{Mode: cloudevent.Binary, Type: options.Type}), scratch: []byte{}}
}

// Write gives a Kafka record's parts, which are valid until the next call. The record's own headers
// take the place of those that its event would give. An error makes the record a bad one.
func (w *Writer) Write(r *record.Record, envelope Envelope) (key, value []byte, headers []record.Header, err error) {
	value, binding, err := w.events.Encode(r)
	if err != nil {
		return nil, nil, nil, err
	}
	key, w.headers, w.scratch = r.Key, w.headers[:0], w.scratch[:0]
	for _, h := range r.Headers {
		if string(h.Key) == headerKey && h.Value != nil {
			key = h.Value
		} else {
			w.headers = append(w.headers, h)
		}
	}
	// The encoder puts the record's own headers last.
	for _, h := range binding[:len(binding)-len(r.Headers)] {
		w.addFromBinding(h, envelope.Forwarded)
	}
	if !envelope.Forwarded {
		value = w.complete(value, envelope)
	}
	if w.options.Gzip && len(value) >= zipFromBytes && find(w.headers, headerEncoding) == nil {
		value = zip(&w.zipped, value)
		w.addText(headerEncoding, "gzip")
	}
	if err := check(w.headers); err != nil {
		return nil, nil, nil, fmt.Errorf("cannot write it as a Rebus message: %w", err)
	}
	if key == nil {
		key = find(w.headers, headerID)
	}
	return key, value, w.headers, nil
}

func (w *Writer) addFromBinding(h record.Header, forwarded bool) {
	name, isAttribute := bytes.CutPrefix(h.Key, attributePrefix)
	switch string(h.Key) {
	case "ce_specversion", "ce_source", "ce_sequence", "ce_partitionkey", "ce_causationid":
		// Rebus has no place for these.
	case "content-type":
		if string(h.Value) != "application/json" {
			w.add(w.text(headerContentType), h.Value)
		} else {
			w.addText(headerContentType, jsonType)
		}
	case "ce_time":
		var sent time.Time
		_ = sent.UnmarshalText(h.Value) // The encoder has checked it.
		w.addTime(sent)
	default:
		if header := headerOf(name); header != nil && isAttribute {
			w.add(header, h.Value)
		} else if !forwarded {
			w.add(name, h.Value)
		}
	}
}

const jsonType = "application/json;charset=utf-8"

// complete adds what Rebus gives each message that it sends.
func (w *Writer) complete(body []byte, envelope Envelope) []byte {
	if find(w.headers, headerContentType) == nil {
		if len(body) > 0 {
			w.addText(headerContentType, "application/octet-stream")
		} else {
			// .NET makes no message of an empty body, not even one without properties.
			body = emptyObject
			w.addText(headerContentType, jsonType)
		}
	}
	if find(w.headers, headerSentTime) == nil {
		w.addTime(time.Now().UTC())
	}
	if envelope.Published {
		w.addText(headerIntent, "pub")
	}
	w.addText(headerIntent, "p2p")
	w.addText(headerReturnAddress, w.options.Queue)
	w.addText(headerSender, w.options.Queue)
	w.add(w.text(headerCorrelation), find(w.headers, headerID))
	w.addText(headerHops, strconv.Itoa(envelope.Hops))
	if envelope.DeferredTo != "" {
		w.addText(headerRecipient, envelope.DeferredTo)
		w.addText(headerDeferCount, "1")
	}
	return body
}

// add does nothing if the message has such a header.
func (w *Writer) add(name, value []byte) {
	for _, h := range w.headers {
		if bytes.Equal(h.Key, name) {
			return
		}
	}
	if value != nil {
		w.headers = append(w.headers, record.Header{Key: name, Value: value})
	}
}

func (w *Writer) addText(name, value string) {
	if value != "" {
		key := w.text(name)
		w.add(key, w.text(value))
	}
}

func (w *Writer) addTime(sent time.Time) {
	key := w.text(headerSentTime)
	w.add(key, w.keep(sent.AppendFormat(w.scratch, timeLayout)))
}

func (w *Writer) text(s string) []byte { return w.keep(append(w.scratch, s...)) }

// keep takes the result of appending to w.scratch, and gives what was added.
func (w *Writer) keep(grown []byte) []byte {
	added := grown[len(w.scratch):len(grown):len(grown)]
	w.scratch = grown
	return added
}
