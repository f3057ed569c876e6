package effect

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/record"
)

// lineage is what the messages that an event causes take from it.
type lineage struct {
	id, source, correlation, replyTo, traceParent, traceState string
}

func lineageOf(event cloudevent.Event) (l lineage) {
	if event == nil {
		return l
	}
	for name, value := range event.Attributes() {
		switch string(name) {
		case "id":
			l.id = string(value)
		case "source":
			l.source = string(value)
		case "correlationid":
			l.correlation = string(value)
		case "replyto":
			l.replyTo = string(value)
		case "traceparent":
			l.traceParent = string(value)
		case "tracestate":
			l.traceState = string(value)
		}
	}
	l.correlation = cmp.Or(l.correlation, l.id)
	return l
}

// nextID is a UUID of version 8 that is the same whenever the call repeats.
func (c *change) nextID() string {
	c.ids++
	name := make([]byte, 0, 256)
	for _, part := range []string{c.settings.Source, c.lineage.source, c.lineage.id, c.cause.Salt} {
		name = append(append(name, part...), 0)
	}
	sum := sha256.Sum256(binary.AppendUvarint(name, c.ids))
	sum[6], sum[8] = sum[6]&0x0f|0x80, sum[8]&0x3f|0x80
	id := make([]byte, 0, 36)
	for _, part := range [][]byte{sum[:4], sum[4:6], sum[6:8], sum[8:10]} {
		id = append(hex.AppendEncode(id, part), '-')
	}
	return string(hex.AppendEncode(id, sum[10:16]))
}

// draft begins an event that check has yet to see.
func (l *Lane) draft(id, eventType string, millis int64, data []byte) cloudevent.Event {
	event := append(make(cloudevent.Event, 0, 384+len(data)), `{"specversion":"1.0"`...)
	if len(data) > 0 {
		event = append(append(event, `,"data":`...), data...)
	}
	return append(event, '}').With("id", id).With("source", l.settings.Source).With("type", eventType).
		With("time", time.UnixMilli(millis).UTC().Format("2006-01-02T15:04:05.000Z"))
}

func (l *Lane) check(draft cloudevent.Event) (cloudevent.Event, error) {
	event, err := l.checker.Existing(&record.Record{Value: draft, ContentType: structured})
	if err != nil {
		return nil, err
	}
	return append(draft[:0], event...), nil
}

func (c *change) compose(intent Intent, out *Outgoing, millis int64) (m Message, err error) {
	m = Message{Intent: intent, Key: c.cause.Key, Hops: c.cause.hops(), Held: out.isSet()}
	if out.Key != nil {
		m.Key = []byte(*out.Key)
	}
	if m.Topic, err = c.topicOf(intent, out); err != nil {
		return m, err
	}
	contentType, replyTo := out.ContentType, out.ReplyTo
	if contentType == "" && out.DataBase64 == "" && len(out.Data) > 0 {
		contentType = "application/json"
	}
	if intent != Published {
		replyTo = cmp.Or(replyTo, c.settings.Output.ReplyTo)
	}
	id := cmp.Or(out.ID, c.nextID())
	event := c.draft(id, out.Type, millis, out.Data).
		With("datacontenttype", contentType).With("data_base64", out.DataBase64).With("subject", out.Subject).
		With("correlationid", cmp.Or(out.CorrelationID, c.lineage.correlation, id)).With("causationid", c.lineage.id).
		With("replyto", replyTo).With("traceparent", c.lineage.traceParent).With("tracestate", c.lineage.traceState)
	if intent == Replied {
		event = event.With("inreplyto", c.lineage.id)
	}
	if cloudevent.IsString(m.Key) {
		event = event.With("partitionkey", string(m.Key))
	}
	m.Event, err = c.check(event)
	m.Headers = withHeaders(flowing(c.cause.Headers), out.Headers)
	return m, err
}

// adopt addresses an event that the function answered with. It is a reply if one was asked for.
func (c *change) adopt(event cloudevent.Event) (m Message, err error) {
	m = Message{Intent: Sent, Event: slices.Clone(event), Key: c.cause.Key, Headers: flowing(c.cause.Headers), Hops: c.cause.hops()}
	if key := event.Attribute("partitionkey"); key != "" {
		m.Key = []byte(key)
	}
	add := func(name, value string) {
		if event.Attribute(name) == "" {
			m.Event = m.Event.With(name, value)
		}
	}
	add("correlationid", c.lineage.correlation)
	add("causationid", c.lineage.id)
	if event.Attribute("traceparent") == "" {
		add("traceparent", c.lineage.traceParent)
		add("tracestate", c.lineage.traceState)
	}
	out := &Outgoing{Type: event.Attribute("type")}
	if _, routed := c.queues.Lookup(out.Type); !routed && c.lineage.replyTo != "" {
		m.Intent = Replied
		add("inreplyto", c.lineage.id)
	} else if !routed {
		m.Intent = Published
	}
	if m.Topic, err = c.topicOf(m.Intent, out); err == nil {
		m.Event, err = c.check(m.Event)
	}
	return m, err
}

func (c *change) topicOf(intent Intent, out *Outgoing) (string, error) {
	switch {
	case c.settings.Output == nil:
		return "", errors.New("the pipeline has nowhere to write it; set sink.function.output")
	case out.Type == "":
		return "", errors.New("it has no type; add one")
	case out.Topic != "":
		return out.Topic, nil
	case intent == Published:
		return c.settings.Output.TopicOf(out.Type), nil
	case intent == Replied && c.lineage.replyTo == "":
		return "", errors.New("the event has no attribute replyto; have its sender set one, or give the reply a topic")
	case intent == Replied:
		return c.lineage.replyTo, nil
	}
	if queue, found := c.queues.Lookup(out.Type); found {
		return queue, nil
	}
	return "", fmt.Errorf("type %.100q has no queue; add it to routes or set topic, in output or sink.bus, or give the message a topic", out.Type)
}

// flowing leaves out the headers that describe one message and not those that it causes.
func flowing(headers []record.Header) (kept []record.Header) {
	for _, header := range headers {
		name := strings.Map(func(c rune) rune {
			if c == '-' || c == '_' {
				return -1
			}
			return c
		}, strings.ToLower(string(header.Key)))
		if !slices.ContainsFunc(ownHeaders, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			kept = append(kept, header)
		}
	}
	return kept
}

var ownHeaders = []string{
	"sluice", "knativeerror", "rbs2", "amqp", "contenttype", "contentencoding", "originalcontenttype", "correlationid", "causationid", "replyto", "inreplyto",
}

// withHeaders applies a message's own. A null one stops a header from flowing on.
func withHeaders(headers []record.Header, own map[string]*string) []record.Header {
	if len(own) == 0 {
		return headers
	}
	headers = slices.DeleteFunc(headers, func(header record.Header) bool {
		_, replaced := own[string(header.Key)]
		return replaced
	})
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if value := own[name]; value != nil {
			headers = append(headers, record.Header{Key: []byte(name), Value: []byte(*value)})
		}
	}
	return headers
}
