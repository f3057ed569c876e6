package http

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/record"
)

const (
	maxBatchEvents  = 10_000
	attributePrefix = "Ce-" // as net/http spells it
	structuredType  = "application/cloudevents+json"
	batchType       = "application/cloudevents-batch+json"
)

var (
	unpackers     = sync.Pool{New: func() any { return new(cloudevent.Unpacker) }}
	byteOrderMark = []byte("\ufeff")
)

// decode gives all the events of a request in the CloudEvents HTTP binding, or none.
func decode(header http.Header, body []byte) (records []record.Record, err error) {
	unpacker := unpackers.Get().(*cloudevent.Unpacker)
	defer unpackers.Put(unpacker)
	mediaType, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	switch mediaType = strings.ToLower(strings.TrimSpace(mediaType)); {
	case mediaType == structuredType:
		records = make([]record.Record, 1)
		err = unpacker.Structured(bytes.TrimPrefix(body, byteOrderMark), &records[0])
	case mediaType == batchType:
		records, err = decodeBatch(unpacker, bytes.TrimPrefix(body, byteOrderMark))
	case strings.HasPrefix(mediaType, "application/cloudevents"):
		return nil, statusError{http.StatusUnsupportedMediaType, errors.New("send events in binary mode, as " + structuredType + " or as " + batchType)}
	default:
		records = []record.Record{binaryEvent(header, body)}
		if err = unpacker.Binary(&records[0]); len(records[0].Attributes) == 0 {
			err = errors.New("this is no CloudEvent; add the headers ce-specversion, ce-id, ce-source and ce-type, or send a JSON event as " + structuredType)
		}
	}
	if err != nil && !errors.As(err, new(statusError)) {
		err = statusError{http.StatusBadRequest, err}
	}
	return records, err
}

func decodeBatch(unpacker *cloudevent.Unpacker, body []byte) (records []record.Record, _ error) {
	errNoArray := errors.New("a batch must be one valid JSON array; no event was taken")
	array := json.NewDecoder(bytes.NewReader(body))
	if opening, _ := array.Token(); opening != json.Delim('[') {
		return nil, errNoArray
	}
	for array.More() {
		var text json.RawMessage
		var event record.Record
		if len(records) == maxBatchEvents {
			return nil, statusError{http.StatusRequestEntityTooLarge, fmt.Errorf("the batch has over %d events; split it", maxBatchEvents)}
		}
		if array.Decode(&text) != nil {
			return nil, errNoArray
		}
		if err := unpacker.Structured(text, &event); err != nil {
			return nil, fmt.Errorf("at index %d: %w; no event was taken", len(records), err)
		}
		records = append(records, event)
	}
	_, closing := array.Token()
	if _, rest := array.Token(); closing != nil || !errors.Is(rest, io.EOF) {
		return nil, errNoArray
	}
	return records, nil
}

func binaryEvent(header http.Header, body []byte) (event record.Record) {
	text := make([]byte, 0, 192)
	keep := func(s string) []byte {
		text = append(text, s...)
		return text[len(text)-len(s) : len(text) : len(text)]
	}
	event.Attributes = make([]record.Header, 0, min(len(header), 6))
	for name, values := range header {
		name, isAttribute := strings.CutPrefix(name, attributePrefix)
		if !isAttribute {
			continue
		}
		key := keep(name)
		for i, c := range key {
			if c-'A' < 26 {
				key[i] += 'a' - 'A'
			}
		}
		for _, value := range values {
			event.Attributes = append(event.Attributes, record.Header{Key: key, Value: keep(decodeValue(value))})
		}
	}
	slices.SortFunc(event.Attributes, func(a, b record.Header) int { return bytes.Compare(a.Key, b.Key) })
	if contentType := header.Get("Content-Type"); contentType != "" {
		event.ContentType = keep(contentType)
	}
	if len(body) > 0 {
		event.Value = body
	}
	return event
}

// decodeValue unquotes a header and percent-decodes it once. The Go SDK, and so Knative, encodes
// nothing, so a value that cannot be the result of encoding stays as it is.
func decodeValue(value string) string {
	value = unquote(value)
	if decoded, err := url.PathUnescape(value); err == nil && utf8.ValidString(decoded) {
		return decoded
	}
	return value
}

// unquote reads a quoted-string of RFC 9110.
func unquote(value string) string {
	if !strings.HasPrefix(value, `"`) {
		return value
	}
	var content []byte
	for i := 1; i < len(value); i++ {
		switch last := i == len(value)-1; {
		case value[i] == '"' && last:
			return string(content)
		case value[i] == '"':
			return value
		case value[i] == '\\' && !last:
			i++
		}
		content = append(content, value[i])
	}
	return value
}

// traceHeaders are the only ones that go on with an event. Others may hold credentials.
func traceHeaders(header http.Header) (headers []record.Header) {
	for _, name := range []string{"Traceparent", "Tracestate"} {
		if values := header[name]; len(values) > 0 {
			headers = append(headers, record.Header{Key: []byte(strings.ToLower(name)), Value: []byte(strings.Join(values, ","))})
		}
	}
	return headers
}
