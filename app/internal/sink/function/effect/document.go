// Package effect turns a document of effects into records, timers and changes of state, all in one
// commit. It makes no call itself. docs/functions.md gives the rules.
package effect

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/format/jsontext"
)

// Document is what a function asks for. docs/effects.schema.json describes it.
type Document struct {
	Send     []Outgoing      `json:"send"`
	Publish  []Outgoing      `json:"publish"`
	Reply    *Outgoing       `json:"reply"`
	Timers   []Timer         `json:"timers"`
	Cancel   []string        `json:"cancel"`
	State    json.RawMessage `json:"state"`
	Complete bool            `json:"complete"`

	// Event is set, and nothing else, if the function answered with a CloudEvent.
	Event cloudevent.Event `json:"-"`
}

// Outgoing is a message as a function writes it.
type Outgoing struct {
	Type          string             `json:"type"`
	Data          json.RawMessage    `json:"data"`
	DataBase64    string             `json:"data_base64"`
	ContentType   string             `json:"datacontenttype"`
	ID            string             `json:"id"`
	Subject       string             `json:"subject"`
	CorrelationID string             `json:"correlationid"`
	ReplyTo       string             `json:"replyto"`
	Topic         string             `json:"topic"`
	Key           *string            `json:"key"`
	Headers       map[string]*string `json:"headers"`
	When
}

// Timer brings an event back to the function that set it.
type Timer struct {
	Name string          `json:"name"`
	Type string          `json:"type"`
	Data json.RawMessage `json:"data"`
	When
}

// When is a delay or a time. With neither, it is now.
type When struct {
	After string `json:"after"`
	At    string `json:"at"`
}

func (w When) isSet() bool { return w != When{} }

// due gives Unix milliseconds, rounded up so that nothing comes early.
func (w When) due(now time.Time) (int64, error) {
	at := now
	switch {
	case w.After != "" && w.At != "":
		return 0, errors.New("it has both after and at; keep one")
	case w.After != "":
		delay, err := time.ParseDuration(w.After)
		if err != nil || delay < 0 {
			return 0, fmt.Errorf("after is %.40q; write a duration like 500ms, 30s or 48h", w.After)
		}
		at = now.Add(delay)
	case w.At != "":
		if at.UnmarshalText([]byte(w.At)) != nil {
			return 0, fmt.Errorf("at is %.40q; write an RFC 3339 time like 2026-01-31T08:00:00Z, with its zone", w.At)
		}
	}
	return max(at.Add(time.Millisecond-1).UnixMilli(), 1), nil
}

// Acts reports whether the document asks for a message or a timer.
func (d *Document) Acts() bool {
	return len(d.Send)+len(d.Publish)+len(d.Timers)+len(d.Cancel) > 0 || d.Reply != nil || d.Event != nil
}

// Parse reads a document. It refuses members that it does not know, so that a misspelt effect is not lost.
func Parse(text []byte) (*Document, error) {
	if !jsontext.Inspect(text, "").Valid {
		return nil, fmt.Errorf("it is not valid JSON in UTF-8, nested at most %d deep", jsontext.MaxDepth)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	document := new(Document)
	err := decoder.Decode(document)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("%s cannot be a JSON %s", strings.TrimSuffix("effects."+strings.Replace(mismatch.Field, "When.", "", 1), "."), mismatch.Value)
	}
	if err != nil {
		return nil, fmt.Errorf("%.100s; the effects are send, publish, reply, timers, cancel, state and complete", strings.TrimPrefix(err.Error(), "json: "))
	}
	if string(document.State) == "null" {
		document.State = nil
	}
	return document, nil
}
