package function

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/format/jsontext"
	"sluice/app/internal/record"
)

// maxBatchBytes keeps a batch and one more large event within daprd's default limit.
const maxBatchBytes = 1 << 20

// request is what a caller needs of a task. It points into no record.
type request struct {
	target int
	body   []byte
	// header is nil unless the event is in binary mode.
	header http.Header
	// attempt counts from 1, through all redeliveries.
	attempt int
}

const attemptHeader = "Sluice-Attempt"

// missingSagaError says that an event belongs to a saga that is not open.
type missingSagaError struct{ id, eventType string }

func (e missingSagaError) Error() string {
	return fmt.Sprintf("saga %q is not open, and type %.200q is not in saga.startedBy; add it there, or set saga.onMissing: ignore", e.id, e.eventType)
}

// prepare gives a task its request, or else its result. An error ends the session.
func (w *worker) prepare(t *task) error {
	t.result = result{}
	if ok, err := w.load(t); !ok {
		return err
	}
	if w.lane.Holds(&t.cause) {
		t.result = result{known: true, held: true}
		return nil
	}
	t.request = request{body: t.cause.Event, attempt: t.failedBefore().Attempts + t.attempts + 1}
	if len(w.settings.Routes) > 0 {
		eventType := t.cause.Event.Attribute("type")
		var routed bool
		if t.target, routed = w.routes.Lookup(eventType); !routed {
			t.result = result{known: true, err: fmt.Errorf("no function takes type %.200q; add it to routes, or give a url for all other types", eventType)}
			return nil
		}
	}
	if w.effects.Sagas {
		return w.prepareSaga(t)
	}
	if w.settings.Format == "cloudevents-binary" {
		data, headers, err := w.binary.Encode(&record.Record{Origin: new(record.Origin), Value: t.cause.Event, ContentType: []byte(cloudevent.ContentType)})
		t.body, t.header, t.result = bytes.Clone(data), cloudevent.ToHTTP(headers), result{known: err != nil, err: err}
	}
	return nil
}

func (w *worker) prepareSaga(t *task) error {
	id, event := t.cause.Key, t.cause.Event
	if len(id) == 0 || !cloudevent.IsString(id) {
		t.result = result{known: true, err: errors.New("its key is no saga id; only sluice may write to the saga's topic")}
		return nil
	}
	state, open, err := w.lane.Saga(w.ctx, id)
	if err != nil {
		return err
	}
	if !open {
		eventType := event.Attribute("type")
		if _, opens := w.openers.Lookup(eventType); !opens {
			t.result = result{known: true, err: missingSagaError{string(id), eventType}}
			return nil
		}
	}
	if state == nil {
		state = []byte("null")
	}
	body := jsontext.AppendQuoted(append(make([]byte, 0, 32+len(id)+len(event)+len(state)), `{"saga":`...), id)
	t.body = append(append(append(append(append(body, `,"event":`...), event...), `,"state":`...), state...), '}')
	return nil
}

// usualHeader is that of a first attempt.
func (f *Function) usualHeader() http.Header {
	header := http.Header{attemptHeader: {"1"}}
	switch {
	case f.effects.Sagas:
		header.Set("Content-Type", "application/json")
	case f.settings.Batch > 1:
		header.Set("Content-Type", "application/cloudevents-batch+json")
	case f.settings.Format == "cloudevents":
		header.Set("Content-Type", cloudevent.ContentType)
	}
	if f.settings.Output != nil && f.settings.Batch == 1 {
		header.Set("Prefer", "reply")
	}
	return header
}

// compose gives the body of the call for some tasks, and the headers that differ from the usual, if any.
func (f *Function) compose(tasks []*task) (header http.Header, body []byte) {
	first := tasks[0]
	header = first.header
	set := func(name, value string) {
		if header == nil {
			header = http.Header{}
		}
		header.Set(name, value)
	}
	if first.attempt > 1 {
		set(attemptHeader, strconv.Itoa(first.attempt))
	}
	if f.settings.Batch > 1 {
		for _, t := range tasks {
			body = append(append(body, ','), t.body...)
		}
		body[0] = '['
		return header, append(body, ']')
	}
	if event := first.cause.Event; bytes.Contains(event, []byte(`"traceparent"`)) {
		for _, name := range []string{"traceparent", "tracestate"} {
			if value := event.Attribute(name); value != "" {
				set(name, value)
			}
		}
	}
	return header, first.body
}
