package amqp

import (
	"encoding/base64"
	"errors"
	"math"
	"strconv"

	"sluice/app/internal/format/javatext"
	"sluice/app/internal/record"
)

// This file is the mapping of Kafka Connect's RabbitMQ source, for topics whose readers expect it.

// connectHeaders are in the order of the headers, each with its place in the properties section.
var connectHeaders = []struct {
	name  []byte
	place int
}{
	{[]byte("amqp.messageId"), fieldMessageID}, {[]byte("amqp.correlationId"), fieldCorrelationID},
	{[]byte("amqp.contentType"), fieldContentType}, {[]byte("amqp.contentEncoding"), 7},
	{[]byte("amqp.to"), 2}, {[]byte("amqp.subject"), 3}, {[]byte("amqp.replyTo"), 4},
	{[]byte("amqp.groupId"), 10}, {[]byte("amqp.creationTime"), fieldCreationTime},
}

var errCompoundBody = errors.New("its body is an AMQP map, list or sequence, which the mapping connect does not take")

func (d *Decoder) fillAsConnect(r *reader, s *sections, into *record.Record) {
	r.unnestBody(s)
	into.Value, _ = r.body(s)
	if body := s.firstBody; s.bodyCount > 0 && (s.bodyKind == sectionSequence || body.isCompound()) {
		into.Fault = errCompoundBody
	} else if s.bodyCount == 1 && !body.is(codeBinary) {
		into.Value = r.javaText(body)
	}

	var fields [11]value
	list := s.lists[sectionProperties]
	for place := range fields {
		fields[place] = r.take(&list)
	}
	if created := fields[fieldCreationTime]; created.code == codeTimestamp {
		into.Time = plausibleTime(created.signed(), into.Time)
	}
	if d.keyField != noField {
		into.Key = r.javaText(fields[d.keyField])
	} else if d.keyProperty != "" {
		into.Key = r.javaText(r.lookup(s.lists[sectionApplication], d.keyProperty))
	}

	first := len(r.arena.headers)
	for entries := s.lists[sectionApplication]; d.applicationHeaders && entries.left > 0; {
		if key, item := r.take(&entries), r.take(&entries); item.code != codeNull {
			r.arena.addHeader(r.text(key), r.javaText(item))
		}
	}
	for _, header := range connectHeaders {
		if field := fields[header.place]; d.protocolHeaders && field.code != codeNull {
			r.arena.addHeader(header.name, r.javaText(field))
		}
	}
	into.Headers = r.arena.headersSince(first)
}

// javaText is text, but with binary in Base64, a timestamp in milliseconds and Java's floats.
func (r *reader) javaText(v value) []byte {
	a := r.arena
	start := len(a.text)
	switch {
	case v.is(codeBinary) && len(v.data) > 0:
		a.text = base64.StdEncoding.AppendEncode(a.text, v.data)
	case v.code == codeTimestamp:
		a.text = strconv.AppendInt(a.text, v.signed(), 10)
	case v.code == codeFloat:
		a.text = javatext.AppendFloat(a.text, float64(math.Float32frombits(uint32(v.unsigned()))), 32)
	case v.code == codeDouble:
		a.text = javatext.AppendFloat(a.text, math.Float64frombits(v.unsigned()), 64)
	default:
		return r.text(v)
	}
	return a.textSince(start)
}
