package function

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/format/jsontext"
	"sluice/app/internal/record"
	"sluice/app/internal/sink/function/effect"
	"sluice/app/internal/sink/function/target"
)

// result is how one attempt at a task ended.
type result struct {
	known bool
	// void says that the timer was cancelled.
	void bool
	// held says that the event is a deferred message, which no function gets yet.
	held bool
	// shared says that err is that of a whole batch.
	shared   bool
	document *effect.Document
	// answerBytes stands for the memory of document.
	answerBytes int
	err         error
}

var byteOrderMark = []byte("\ufeff")

// call gives each task its result, unless there is an outage.
func (f *Function) call(caller *target.Caller, tasks []*task) (outage error) {
	header, body := f.compose(tasks)
	answer, err := f.targets[tasks[0].target].Call(caller, header, body)
	if err != nil && !errors.As(err, new(*target.Failure)) {
		return err
	}
	var items []json.RawMessage
	if err == nil && f.settings.Batch > 1 {
		items, err = f.splitBatch(&answer, len(tasks))
	}
	for i, t := range tasks {
		t.result = result{known: true, err: err, shared: len(tasks) > 1 && err != nil}
		switch {
		case err != nil:
			continue
		case items != nil:
			t.document, t.err = f.read(&target.Answer{Status: answer.Status, Body: items[i]})
		case f.settings.Batch == 1:
			t.document, t.err = f.read(&answer)
		}
		if t.err != nil {
			t.err = badAnswer(t.err)
		} else if t.document != nil {
			t.answerBytes = len(answer.Body) / len(tasks)
		}
	}
	return nil
}

func badAnswer(cause error) error {
	return fmt.Errorf("the function's answer cannot be applied: %w", cause)
}

var errTooLarge = fmt.Errorf("it is over %d bytes; make fewer or smaller effects", target.MaxAnswerBytes)

// expectsEffects is false for a plain webhook, which may answer whatever it likes.
func (f *Function) expectsEffects() bool { return f.settings.Output != nil }

// jsonBody gives nil for a body such as "OK". It goes by the text, since few functions label theirs.
func jsonBody(answer *target.Answer) []byte {
	body := bytes.TrimSpace(bytes.TrimPrefix(answer.Body, byteOrderMark))
	if len(body) == 0 || body[0] != '{' && body[0] != '[' {
		return nil
	}
	return body
}

// splitBatch gives an answer for each event, or nil if there are no effects.
func (f *Function) splitBatch(answer *target.Answer, events int) (items []json.RawMessage, _ error) {
	body := jsonBody(answer)
	err := json.Unmarshal(body, &items)
	switch {
	case err == nil && len(items) == events:
		return items, nil
	case !f.expectsEffects():
		if !asksForEffects(body) {
			return nil, nil
		}
	case answer.TooLarge:
		return nil, badAnswer(errTooLarge)
	case answer.Header.Get("Ce-Id") == "" && (body == nil || string(body) == "{}" || string(body) == "[]"):
		return nil, nil
	}
	return nil, badAnswer(fmt.Errorf("the answer to a batch must be empty, or an array with one item for each of its %d events", events))
}

// read gives nil if the answer asks for nothing.
func (f *Function) read(answer *target.Answer) (*effect.Document, error) {
	isBinary := answer.Header["Ce-Id"] != nil || answer.Header["Ce-Specversion"] != nil
	if len(answer.Body) == 0 && !isBinary {
		return nil, nil
	}
	body := jsonBody(answer)
	isEvent := isBinary || strings.HasPrefix(strings.ToLower(answer.Header.Get("Content-Type")), "application/cloudevents") ||
		bytes.Contains(body, []byte(`"specversion"`)) && jsontext.Inspect(body, "specversion").HasMember
	switch {
	case isEvent && (!f.expectsEffects() || answer.Status == http.StatusAccepted):
		// As in Knative: only a sender that asked for a reply gets one, and never in a 202.
		return nil, nil
	case answer.TooLarge && f.expectsEffects():
		return nil, errTooLarge
	case isEvent:
		return readEvent(answer, body, isBinary)
	case body == nil || !f.expectsEffects() && !asksForEffects(body):
		return nil, nil
	}
	return effect.Parse(body)
}

// asksForEffects tells a document, even one with a mistake, from a webhook's own JSON.
func asksForEffects(body []byte) bool {
	if document, err := effect.Parse(body); err == nil {
		return document.Acts()
	}
	var lists struct{ Send, Publish, Timers []struct{ Type string } }
	_ = json.Unmarshal(body, &lists) // What does not fit is left out.
	for _, list := range [][]struct{ Type string }{lists.Send, lists.Publish, lists.Timers} {
		if len(list) > 0 && list[0].Type != "" {
			return true
		}
	}
	return false
}

func readEvent(answer *target.Answer, structured []byte, isBinary bool) (*effect.Document, error) {
	r := record.Record{Value: structured, ContentType: []byte(cloudevent.ContentType)}
	if isBinary {
		r = cloudevent.FromHTTP(answer.Header, answer.Body)
	}
	event, err := cloudevent.NewEncoder(cloudevent.Options{}).Existing(&r)
	return &effect.Document{Event: event}, err
}
