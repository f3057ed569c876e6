package amqp

import (
	"bytes"
	"encoding/base64"

	"sluice/app/internal/record"
)

var (
	headerNames = prefixed("amqp.header.", "durable", "priority", "ttl", "first-acquirer", "delivery-count")

	propertyNames = prefixed("amqp.properties.", "message-id", "user-id", "to", "subject", "reply-to",
		"correlation-id", "content-type", "content-encoding", "absolute-expiry-time", "creation-time",
		"group-id", "group-sequence", "reply-to-group-id")
)

func prefixed(prefix string, names ...string) (all [][]byte) {
	for _, name := range names {
		all = append(all, []byte(prefix+name))
	}
	return all
}

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}

// isPublisherHeader tells an x- header that RabbitMQ moved to the annotations from what the
// broker, or an AMQP 1.0 client library, put there.
func isPublisherHeader(name []byte) bool {
	switch string(name) {
	case "x-exchange", "x-routing-key", "x-cc", "x-death", "x-delivery-count", "x-acquired-count", "x-stream-offset":
		return false
	}
	for _, prefix := range [...]string{"x-basic-", "x-opt-", "x-first-death-", "x-last-death-"} {
		if hasPrefix(name, prefix) {
			return false
		}
	}
	return hasPrefix(name, "x-")
}

// applicationHeaders adds the publisher's own headers, except those that are an event's attributes.
func (r *reader) applicationHeaders(s *sections, isEvent bool) {
	for entries := s.lists[sectionApplication]; entries.left > 0; {
		if key, item := r.take(&entries), r.take(&entries); !isEvent || attributeName(key) == nil {
			r.arena.addHeader(r.text(key), r.text(item))
		}
	}
	for entries := s.lists[sectionAnnotations]; entries.left > 0; {
		if key, item := r.take(&entries), r.take(&entries); key.isText() && isPublisherHeader(key.data) {
			r.arena.addHeader(key.data, r.text(item))
		}
	}
}

// protocolHeaders adds every section but the application properties and the body.
func (r *reader) protocolHeaders(s *sections) {
	r.fieldHeaders(s.lists[sectionHeader], headerNames)
	r.entryHeaders(s.lists[sectionDeliveryAnnotations], "amqp.delivery-annotations.")
	r.entryHeaders(s.lists[sectionAnnotations], "amqp.annotations.")
	r.fieldHeaders(s.lists[sectionProperties], propertyNames)
	r.entryHeaders(s.lists[sectionFooter], "amqp.footer.")
}

func (r *reader) fieldHeaders(fields items, names [][]byte) {
	for _, name := range names {
		if field := r.take(&fields); field.code != codeNull {
			r.arena.addHeader(name, r.text(field))
		}
	}
}

func (r *reader) entryHeaders(entries items, prefix string) {
	for entries.left > 0 {
		key := r.text(r.take(&entries))
		start := len(r.arena.text)
		r.arena.write(prefix)
		r.arena.text = append(r.arena.text, key...)
		name := r.arena.textSince(start)
		r.arena.addHeader(name, r.text(r.take(&entries)))
	}
}

// attributeName gives the CloudEvents attribute that an application property stands for, or nil.
func attributeName(key value) []byte {
	name, found := bytes.CutPrefix(key.data, []byte("cloudEvents"))
	if !found || !key.isText() || len(name) < 2 || name[0] != '_' && name[0] != ':' {
		return nil
	}
	return name[1:]
}

// isEvent reports whether the application properties hold the four attributes that make a
// binary-mode CloudEvent.
func (r *reader) isEvent(entries items) bool {
	if entries.left < 2*4 {
		return false
	}
	var version, id, source, kind bool
	for entries.left > 0 {
		name, isSet := attributeName(r.take(&entries)), r.take(&entries).code != codeNull
		switch string(name) {
		case "specversion":
			version = isSet
		case "id":
			id = isSet
		case "source":
			source = isSet
		case "type":
			kind = isSet
		}
	}
	return version && id && source && kind
}

func (r *reader) attributes(entries items) []record.Header {
	a := r.arena
	first := len(a.headers)
	for entries.left > 0 {
		switch name, item := attributeName(r.take(&entries)), r.take(&entries); {
		case name == nil || item.code == codeNull: // a null attribute is unset
		case item.is(codeBinary):
			start := len(a.text)
			a.text = base64.StdEncoding.AppendEncode(a.text, item.data)
			a.addHeader(name, a.textSince(start))
		default:
			a.addHeader(name, r.text(item))
		}
	}
	return a.headersSince(first)
}
