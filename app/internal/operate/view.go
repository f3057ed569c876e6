package operate

import (
	"bytes"
	"time"
	"unicode/utf8"

	"sluice/app/internal/record"
)

const (
	defaultCount, maxCount = 10, 1000
	// answerBytes is shared by the keys and values of one answer.
	answerBytes = 16 << 20
	// maxHeaders is how many of a record's are shown.
	maxHeaders = 256
)

// Data is bytes: Text if they are UTF-8, else Base64. A nil *Data is null.
type Data struct {
	Text   *string `json:"text,omitempty"`
	Base64 []byte  `json:"base64,omitempty"`
	// CutFrom is the whole size, if only the start is here.
	CutFrom int `json:"cutFrom,omitempty"`
}

// Header is a name and its value.
type Header struct {
	Name  string `json:"name"`
	Value *Data  `json:"value,omitempty"`
}

// Message is the content of a record.
type Message struct {
	Key         *Data    `json:"key,omitempty"`
	Value       *Data    `json:"value,omitempty"`
	ContentType string   `json:"contentType,omitempty"`
	Headers     []Header `json:"headers,omitempty"`
}

// Record is a copy of a record, for showing.
type Record struct {
	Partition string    `json:"partition"`
	Offset    int64     `json:"offset"`
	Time      time.Time `json:"time"`
	Message
	Attributes []Header `json:"attributes,omitempty"`
	// Fault is why the source could not read it.
	Fault string `json:"fault,omitempty"`
}

// NewData copies all of b.
func NewData(b []byte) *Data { return viewData(b, len(b)) }

// Bytes gives nil for null.
func (d *Data) Bytes() []byte {
	switch {
	case d == nil:
		return nil
	case d.Text != nil:
		return []byte(*d.Text)
	}
	return append([]byte{}, d.Base64...)
}

func viewData(b []byte, limit int) *Data {
	if b == nil {
		return nil
	}
	d := new(Data)
	if len(b) > limit {
		for least := max(limit-utf8.UTFMax+1, 1); limit > least && !utf8.RuneStart(b[limit]); {
			limit--
		}
		d.CutFrom, b = len(b), b[:limit]
	}
	if utf8.Valid(b) {
		d.Text = new(string(b))
	} else {
		d.Base64 = bytes.Clone(b)
	}
	return d
}

// viewHeaders shares the limit among them.
func viewHeaders(headers []record.Header, limit int) (shown []Header) {
	headers = headers[:min(len(headers), maxHeaders)]
	for _, h := range headers {
		each := max(limit/len(headers), 64)
		shown = append(shown, Header{string(h.Key[:min(len(h.Key), each)]), viewData(h.Value, each)})
	}
	return shown
}

func viewMessage(r *record.Record, limit int) Message {
	return Message{viewData(r.Key, limit), viewData(r.Value, limit), string(r.ContentType), viewHeaders(r.Headers, limit)}
}

func viewRecord(r *record.Record, limit int) Record {
	shown := Record{Partition: r.Origin.Partition, Offset: r.Offset, Time: viewTime(r.Time), Message: viewMessage(r, limit), Attributes: viewHeaders(r.Attributes, limit)}
	if r.Fault != nil {
		shown.Fault = r.Fault.Error()
	}
	return shown
}

// viewTime keeps a publisher's wild time within the years that JSON can carry.
func viewTime(millis int64) time.Time {
	const endOfYear9999 = 253402300799999
	return time.UnixMilli(min(max(millis, 0), endOfYear9999)).UTC()
}

func checkCount(count int) (int, error) {
	switch {
	case count == 0:
		return defaultCount, nil
	case count < 0 || count > maxCount:
		return 0, refuse(ErrInvalid, "count is %d; give one from 1 to %d", count, maxCount)
	}
	return count, nil
}
