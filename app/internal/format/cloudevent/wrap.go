package cloudevent

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"sluice/app/internal/format/jsontext"
	"sluice/app/internal/record"
)

// sequencePadding is as wide as a sequence, which consumers compare as text.
const sequencePadding = "00000000000000000000"

// identity is what the events of one Origin share.
type identity struct {
	source, eventType []byte
	opening           []byte // a structured event up to the value of id
}

func (e *Encoder) setOrigin(origin *record.Origin) error {
	options := Options{Type: cmp.Or(e.options.Type, origin.EventType), Source: cmp.Or(e.options.Source, origin.URI)}
	if options.Type == "" || options.Source == "" {
		return fmt.Errorf("events from %s need a type and a source", origin.Name)
	}
	if err := options.Validate(); err != nil {
		return err
	}
	id := identity{source: []byte(options.Source), eventType: []byte(options.Type)}
	id.opening = jsontext.AppendQuoted([]byte(`{"specversion":"1.0","source":`), id.source)
	id.opening = jsontext.AppendQuoted(append(id.opening, `,"type":`...), id.eventType)
	id.opening = append(id.opening, `,"id":"`...)
	e.origin, e.identity = origin, id
	return nil
}

// wrap makes a new event around a record's body.
func (e *Encoder) wrap(r *record.Record, data payload) ([]byte, error) {
	if r.Origin != e.origin {
		if err := e.setOrigin(r.Origin); err != nil {
			return nil, err
		}
	}
	if len(r.Key) > 0 && isString(r.Key) {
		e.addAttribute(namePartitionKey, r.Key)
	}
	if len(r.Headers) > 0 {
		e.carryHeaders(r.Headers)
	}
	e.override()
	offset := e.keep(strconv.AppendInt(e.scratch, r.Offset, 10))
	if e.options.Mode == Binary {
		return e.wrapBinary(r, offset, data), nil
	}

	out := appendID(append(e.value[:0], e.identity.opening...), offset, r.Stamp)
	if hasTime(r) {
		out = e.clock.append(append(out, `","time":"`...), r.Time)
	}
	out = appendSequence(append(out, `","sequence":"`...), offset)
	return e.finishStructured(append(out, '"'), data), nil
}

func (e *Encoder) wrapBinary(r *record.Record, offset []byte, data payload) []byte {
	e.addHeader(headerSpecVersion, specVersion)
	e.addHeader(headerSource, e.identity.source)
	e.addHeader(headerType, e.identity.eventType)
	e.addHeader(headerID, e.keep(appendID(e.scratch, offset, r.Stamp)))
	if hasTime(r) {
		e.addHeader(headerTime, e.keep(e.clock.append(e.scratch, r.Time)))
	}
	e.addHeader(headerSequence, e.keep(appendSequence(e.scratch, offset)))
	return e.finishBinary(data)
}

func appendID(out, offset, stamp []byte) []byte {
	return append(append(append(out, offset...), '-'), stamp...)
}

func appendSequence(out, offset []byte) []byte {
	return append(append(out, sequencePadding[len(offset):]...), offset...)
}

// hasTime is false for a time before 1970 or after the year 9999.
func hasTime(r *record.Record) bool { return r.Time >= 0 && r.Time < 253402300800000 }

// clock writes RFC 3339 times, formatting only when the second changes.
type clock struct {
	second int64
	text   []byte
}

func (c *clock) append(out []byte, millis int64) []byte {
	second, rest := millis/1000, uint(millis%1000)
	if second != c.second || c.text == nil {
		c.second, c.text = second, time.Unix(second, 0).UTC().AppendFormat(c.text[:0], time.RFC3339)
		c.text[len(c.text)-1] = '.' // in place of Z
	}
	return append(append(out, c.text...), '0'+byte(rest/100), '0'+byte(rest/10%10), '0'+byte(rest%10), 'Z')
}
