package effect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

// This file has the stored form of sagas and timers. docs/functions.md describes it.

const (
	entryVersion = 1
	// SagaPrefix begins the key of each saga in its lane's State.
	SagaPrefix  = "saga/"
	timerPrefix = "timer/"
	laterPrefix = "later/"
)

// SagaKey escapes the id, because daprd refuses some characters in a key.
func SagaKey(id string) string { return SagaPrefix + url.QueryEscape(id) }

func timerKey(key []byte, name string) string {
	return timerPrefix + url.QueryEscape(string(key)) + "/" + url.QueryEscape(name)
}

// Entry is a saga with its timers, or one alarm that belongs to no saga.
type Entry struct {
	Version int `json:"v"`
	// Due is that of the first alarm, or zero. It comes second, so that dueOf need not decode the rest.
	Due    int64           `json:"due"`
	State  json.RawMessage `json:"state,omitempty"`
	Alarms []Alarm         `json:"timers,omitempty"`
}

// Alarm is a timer, a deferred message or a redelivery.
type Alarm struct {
	// Due is in Unix milliseconds. That of the first is stored only as its Entry's.
	Due int64  `json:"at,omitempty"`
	ID  string `json:"id"`

	Name        string          `json:"name,omitempty"`
	Type        string          `json:"type,omitempty"` // if it is not Name
	Data        json.RawMessage `json:"data,omitempty"`
	Correlation string          `json:"corr,omitempty"`
	TraceParent string          `json:"trace,omitempty"`
	TraceState  string          `json:"traceState,omitempty"`
	Headers     []record.Header `json:"headers,omitempty"`
	// Key is left out of a saga's timer, and nil differs from empty.
	Key []byte `json:"key,omitzero"`

	Deferred   *Message    `json:"deferred,omitempty"`
	Redelivery *Redelivery `json:"redelivery,omitempty"`
}

// Redelivery is an event that waits for new attempts.
type Redelivery struct {
	Event cloudevent.Event `json:"event"`
	// Rounds and Attempts are those that have failed.
	Rounds   int `json:"rounds"`
	Attempts int `json:"attempts"`
	// Letter is what deadLetter gets if the last round fails too.
	Letter Letter `json:"letter"`
}

// Letter is a record as its source gave it.
type Letter struct {
	Name        string          `json:"name"`
	Partition   string          `json:"partition"`
	URI         string          `json:"source"`
	Index       int32           `json:"index"`
	Offset      int64           `json:"offset"`
	Stamp       string          `json:"stamp"`
	Time        int64           `json:"time"`
	Key         []byte          `json:"key"`
	Value       []byte          `json:"value"`
	ContentType []byte          `json:"contentType,omitempty"`
	Headers     []record.Header `json:"headers,omitempty"`
	Attributes  []record.Header `json:"attributes,omitempty"`
}

// LetterOf points into the record.
func LetterOf(r *record.Record) Letter {
	r = r.AsRead()
	return Letter{
		Name: r.Origin.Name, Partition: r.Origin.Partition, URI: r.Origin.URI, Index: r.Origin.Index, Offset: r.Offset, Stamp: string(r.Stamp),
		Time: r.Time, Key: r.Key, Value: r.Value, ContentType: r.ContentType, Headers: r.Headers, Attributes: r.Attributes,
	}
}

func (l *Letter) record(fault error) *record.Record {
	return &record.Record{
		Origin: &record.Origin{Name: l.Name, Partition: l.Partition, URI: l.URI, Index: l.Index}, Offset: l.Offset, Stamp: []byte(l.Stamp),
		Time: l.Time, Key: l.Key, Value: l.Value, ContentType: l.ContentType, Headers: l.Headers, Attributes: l.Attributes, Fault: fault,
	}
}

func (e *Entry) encode() ([]byte, error) {
	slices.SortStableFunc(e.Alarms, func(a, b Alarm) int { return cmp.Compare(a.Due, b.Due) })
	if e.Version, e.Due = entryVersion, 0; len(e.Alarms) > 0 {
		e.Due, e.Alarms[0].Due = e.Alarms[0].Due, 0
		defer func() { e.Alarms[0].Due = e.Due }()
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(e)
	return bytes.TrimSpace(text.Bytes()), err
}

// DecodeEntry reads what is stored under a key.
func DecodeEntry(key string, value []byte) (*Entry, error) {
	entry := new(Entry)
	if json.Unmarshal(value, entry) != nil || entry.Version != entryVersion {
		return nil, pipeline.Stop(fmt.Errorf("the stored %.200q is not of version %d; run the sluice that wrote it", key, entryVersion))
	}
	if len(entry.Alarms) > 0 {
		entry.Alarms[0].Due = entry.Due
	}
	return entry, nil
}

var entryOpening = fmt.Appendf(nil, `{"v":%d,"due":`, entryVersion)

func dueOf(key string, value []byte) (int64, error) {
	rest, ours := bytes.CutPrefix(value, entryOpening)
	if end := bytes.IndexAny(rest, ",}"); ours && end > 0 {
		if due, err := strconv.ParseInt(string(rest[:end]), 10, 64); err == nil {
			return due, nil
		}
	}
	entry, err := DecodeEntry(key, value)
	if err != nil {
		return 0, err
	}
	return entry.Due, nil
}
