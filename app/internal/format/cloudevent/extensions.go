package cloudevent

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"slices"

	"sluice/app/internal/record"
)

const (
	// MaxHeaderExtensions is how many of a record's headers become extensions too.
	MaxHeaderExtensions = 128

	maxNameLength   = 20 // the specification's advice
	traceParentSize = 55
)

var (
	nameTraceParent = []byte("traceparent")
	nameTraceState  = []byte("tracestate")
)

func (e *Encoder) carryHeaders(headers []record.Header) {
	e.addTrace(headers)
	if e.options.HeaderExtensions {
		e.addExtensions(headers)
	}
}

func (e *Encoder) override() {
	for _, override := range e.options.Overrides {
		e.attributes = slices.DeleteFunc(e.attributes, func(a attribute) bool { return bytes.Equal(a.name, override.Key) })
		e.addAttribute(override.Key, override.Value)
	}
}

// addTrace makes attributes of W3C trace context headers. A state means nothing without a parent.
func (e *Encoder) addTrace(headers []record.Header) {
	parent := findHeader(headers, nameTraceParent)
	if !isTraceParent(parent) || e.hasAttribute(nameTraceParent) || e.hasAttribute(nameTraceState) {
		return
	}
	e.addAttribute(nameTraceParent, parent)
	if state := findHeader(headers, nameTraceState); isString(state) && bytes.IndexByte(state, '=') > 0 {
		e.addAttribute(nameTraceState, state)
	}
}

func findHeader(headers []record.Header, name []byte) []byte {
	for _, header := range headers {
		if len(header.Key) == len(name) && bytes.EqualFold(header.Key, name) {
			return header.Value
		}
	}
	return nil
}

// isTraceParent checks version-traceid-parentid-flags. Versions after 00 may add fields.
func isTraceParent(text []byte) bool {
	if len(text) < traceParentSize {
		return false
	}
	for i, c := range text[:traceParentSize] {
		if isDash := i == 2 || i == 35 || i == 52; isDash != (c == '-') || !isDash && c-'0' > 9 && c-'a' > 5 {
			return false
		}
	}
	isZero := func(digits []byte) bool { return len(bytes.TrimLeft(digits, "0")) == 0 }
	version, more := text[:2], text[traceParentSize:]
	return string(version) != "ff" && !isZero(text[3:35]) && !isZero(text[36:52]) &&
		(len(more) == 0 || !isZero(version) && more[0] == '-' && isString(more))
}

// isReserved holds for names that the specification, sluice or Dapr gives a meaning. Dapr, for
// one, drops an event whose expiration has passed.
func isReserved(name []byte) bool {
	switch string(name) {
	case "", "datacontentencoding", "schemaurl", "dataref", "partitionkey", "traceparent", "tracestate",
		"traceid", "expiration", "topic", "pubsubname":
		return true
	}
	return isCore(name)
}

// isCore holds for the specification's own attributes, and for sequence, which wrap writes with them.
func isCore(name []byte) bool {
	switch string(name) {
	case "specversion", "id", "source", "type", "time", "subject", "data", "datacontenttype", "dataschema", "sequence":
		return true
	}
	return false
}

// addExtensions names each extension after its header's letters and digits. If that name is
// reserved, too long or wanted by another header, it gets a checksum of the header's own name, so
// that the result does not depend on the order of the headers.
func (e *Encoder) addExtensions(headers []record.Header) {
	headers = headers[:min(len(headers), MaxHeaderExtensions)]
	names := e.cleanNames[:0]
	for _, header := range headers {
		names = append(names, e.keep(appendClean(e.scratch, header.Key)))
	}
	e.cleanNames = names

	for i, header := range headers {
		name, value := names[i], header.Value
		if value == nil || bytes.EqualFold(name, header.Key) && e.isTraceAttribute(name, value) {
			continue
		}
		if isReserved(name) || len(name) > maxNameLength || !bytes.Equal(name, header.Key) && isShared(names, i) {
			var sum [crc32.Size]byte
			binary.BigEndian.PutUint32(sum[:], crc32.ChecksumIEEE(header.Key))
			name = name[:min(len(name), maxNameLength-2*len(sum))]
			name = e.keep(hex.AppendEncode(append(e.scratch, name...), sum[:]))
		}
		if !isString(value) {
			value = e.keep(base64.StdEncoding.AppendEncode(e.scratch, value))
		}
		if !e.hasAttribute(name) { // a repeated header is still there as a header
			e.addAttribute(name, value)
		}
	}
}

// isTraceAttribute reports whether addTrace has already made this attribute.
func (e *Encoder) isTraceAttribute(name, value []byte) bool {
	if !bytes.Equal(name, nameTraceParent) && !bytes.Equal(name, nameTraceState) {
		return false
	}
	for _, a := range e.attributes {
		if bytes.Equal(a.name, name) {
			return bytes.Equal(a.value, value)
		}
	}
	return false
}

func appendClean(out, name []byte) []byte {
	for _, c := range name {
		if c-'A' < 26 {
			c += 'a' - 'A'
		}
		if isNameByte(c) {
			out = append(out, c)
		}
	}
	return out
}

func isShared(names [][]byte, place int) bool {
	for i, name := range names {
		if i != place && bytes.Equal(name, names[place]) {
			return true
		}
	}
	return false
}
