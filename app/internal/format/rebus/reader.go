package rebus

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/record"
)

var (
	specVersion      = record.Header{Key: []byte("specversion"), Value: []byte("1.0")}
	nameSource       = []byte("source")
	namePartitionKey = []byte("partitionkey")
)

// Reader turns the Kafka records of one lane into binary-mode CloudEvents. It is a pipeline.Transform.
type Reader struct {
	log      *slog.Logger
	quietLog rate.Sometimes
	expired  int
	checker  cloudevent.Unpacker

	origin *record.Origin
	source []byte // of origin
}

// NewReader logs the messages that it leaves out.
func NewReader(log *slog.Logger) *Reader {
	return &Reader{log: log, quietLog: rate.Sometimes{Interval: time.Second}}
}

// Apply takes over a batch. It leaves out the messages whose time to be received has passed, and gives
// a Fault to each record that is no message.
func (d *Reader) Apply(_ context.Context, source record.Batch) (record.Batch, error) {
	b := batches.Get().(*batch)
	now, originals := time.Now().UnixMilli(), b.Begin(source)
	for i := range originals {
		original := &originals[i]
		// One that has a Fault is read too, since a redrive takes some away again.
		r, err := d.read(original, b)
		if err != nil {
			if r = *original; r.Fault == nil {
				r.Fault = &record.MalformedError{Cause: fmt.Errorf("cannot read it as a Rebus message: %w", err)}
			}
		}
		if r.Fault == nil && hasExpired(&r, now) {
			d.expired++
			d.quietLog.Do(func() {
				d.log.Warn("dropping a message whose time to be received has passed", "partition", r.Origin.Partition, "offset", r.Offset, "soFar", d.expired)
			})
			continue
		}
		b.Add(&r, i)
	}
	return b, nil
}

// hasExpired counts from when the message entered its topic, which a deferred one does when it is due.
func hasExpired(r *record.Record, now int64) bool {
	lifetime, limited, _ := lifetimeOf(r.Headers) // read has checked it.
	return limited && r.Time > 0 && float64(now-r.Time) > lifetime && !IsDeferred(r.Headers)
}

func (d *Reader) read(original *record.Record, b *batch) (r record.Record, err error) {
	if err := check(original.Headers); err != nil {
		return r, err
	}
	if original.Origin != d.origin {
		d.origin, d.source = original.Origin, []byte(original.Origin.URI)
	}
	r = *original
	r.Original, r.ContentType = original, nil
	r.Headers, r.Attributes = b.lend(len(original.Headers)), b.lend(len(pairs)+3)
	r.Attributes = append(r.Attributes, specVersion, record.Header{Key: nameSource, Value: d.source})
	for _, h := range original.Headers {
		if err := take(&r, h); err != nil {
			return r, err
		}
	}
	if len(r.Key) > 0 && cloudevent.IsString(r.Key) {
		r.Attributes = append(r.Attributes, record.Header{Key: namePartitionKey, Value: r.Key})
	}
	return r, d.checker.Binary(&r)
}

// take puts a header where an event has it.
func take(r *record.Record, h record.Header) (err error) {
	switch name := attributeOf(h.Key); {
	case string(h.Key) == headerSentTime && new(time.Time).UnmarshalText(h.Value) != nil:
		// Rebus never reads it, so it may hold anything.
		r.Headers = append(r.Headers, h)
	case name != nil:
		r.Attributes = append(r.Attributes, record.Header{Key: name, Value: h.Value})
	case string(h.Key) == headerContentType:
		r.ContentType = h.Value
	case string(h.Key) == headerKey:
		r.Key = h.Value
	case string(h.Key) == headerTopic:
		// An earlier receiver added it.
	case string(h.Key) == headerEncryption, string(h.Key) == headerAttachment:
		return fmt.Errorf("it has %s, and sluice neither decrypts nor fetches a body; turn that off in its sender", h.Key)
	case string(h.Key) != headerEncoding:
		r.Headers = append(r.Headers, h)
	case string(h.Value) != "gzip":
		return fmt.Errorf("its %s is %.40q, and only gzip is known", h.Key, h.Value)
	default:
		r.Value, err = unzip(r.Value)
	}
	return err
}

// batch holds the events that a source's records stand for.
type batch struct {
	record.Copies
	headers []record.Header
}

var batches = sync.Pool{New: func() any { return new(batch) }}

// lend gives room for n headers. When the array grows, what was lent stays in the old one.
func (b *batch) lend(n int) []record.Header {
	start := len(b.headers)
	b.headers = slices.Grow(b.headers, n)[:start+n]
	return b.headers[start : start : start+n]
}

func (b *batch) Release() {
	b.Copies.Release()
	clear(b.headers)
	b.headers = b.headers[:0]
	batches.Put(b)
}
