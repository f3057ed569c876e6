package rebus

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/record"
)

const maxDetailsBytes = 4096

// Letter gives a bad record as Rebus's error queue has it. The result is valid until the Writer's next call.
func (w *Writer) Letter(bad record.Record, queue string) record.Record {
	fault := failure{bad.Fault, queue}
	// A timer or a saga's event fails as an event, which no Rebus tool could return to its queue.
	if bad.Fault = nil; string(bad.ContentType) == cloudevent.ContentType {
		if key, value, headers, err := w.Write(&bad, Envelope{Forwarded: true}); err == nil {
			bad.Key, bad.Value, bad.Headers, bad.ContentType = key, value, headers, nil
		}
	}
	// A message that fails again would repeat these, and Rebus would skip it.
	bad.Headers, bad.Fault = slices.DeleteFunc(slices.Clone(bad.Headers), describesFailure), fault
	return bad
}

func describesFailure(h record.Header) bool {
	return string(h.Key) == headerErrorDetails || string(h.Key) == headerSourceQueue ||
		bytes.HasPrefix(h.Key, []byte("sluice-")) || bytes.HasPrefix(h.Key, []byte("knativeerror"))
}

// failure is a record.Annotated.
type failure struct {
	error
	queue string
}

func (f failure) Unwrap() error { return f.error }

func (f failure) Headers() (headers []record.Header) {
	if annotated, ok := errors.AsType[record.Annotated](f.error); ok {
		headers = slices.Clip(annotated.Headers())
	}
	details := f.Error()
	details = strings.ToValidUTF8(details[:min(len(details), maxDetailsBytes)], "")
	return append(headers,
		record.Header{Key: []byte(headerErrorDetails), Value: []byte(details)},
		record.Header{Key: []byte(headerSourceQueue), Value: []byte(f.queue)})
}
