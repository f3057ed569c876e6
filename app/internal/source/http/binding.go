package http

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/record"
)

const (
	maxBatchEvents = 10_000
	structuredType = "application/cloudevents+json"
	batchType      = "application/cloudevents-batch+json"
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
		records = []record.Record{cloudevent.FromHTTP(header, body)}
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

// TraceHeaders are the only ones that go on with an event. Others may hold credentials.
func TraceHeaders(header http.Header) (headers []record.Header) {
	for _, name := range []string{"Traceparent", "Tracestate"} {
		if values := header[name]; len(values) > 0 {
			headers = append(headers, record.Header{Key: []byte(strings.ToLower(name)), Value: []byte(strings.Join(values, ","))})
		}
	}
	return headers
}
