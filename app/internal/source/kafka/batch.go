package kafka

import (
	"bytes"
	"slices"
	"sync"
	"unsafe"

	"sluice/app/internal/record"
)

const (
	recordBytes = int(unsafe.Sizeof(record.Record{}))
	headerBytes = int(unsafe.Sizeof(record.Header{}))
)

// batch is a record.Batch. Its records point into the brokers' answers.
type batch struct {
	records []record.Record
	headers []record.Header
	// from is the position before the batch, and steps lead from there to its end.
	from  position
	steps []step
	at    position // scratch
	bytes int
}

// step says where one entry of the position stands after the first records of a batch.
type step struct {
	records, entry int
	mark
}

var spareBatches = sync.Pool{New: func() any { return new(batch) }}

func newBatch(from position) *batch {
	b := spareBatches.Get().(*batch)
	*b = batch{records: b.records[:0], headers: b.headers[:0], from: append(b.from[:0], from...), steps: b.steps[:0], at: b.at}
	return b
}

func (b *batch) Records() []record.Record { return b.records }

func (b *batch) PositionAfter(n int) record.Position {
	b.at = append(b.at[:0], b.from...)
	passed := 0
	for _, s := range b.steps {
		if s.records > n {
			if n > passed {
				b.at[s.entry].mark = mark{b.records[n-1].Offset + 1, s.epoch}
			}
			break
		}
		b.at[s.entry].mark, passed = s.mark, s.records
	}
	return b.at.encode()
}

func (b *batch) Release() {
	// A spare batch must not keep an answer alive.
	clear(b.records)
	clear(b.headers)
	spareBatches.Put(b)
}

// advance notes that the records so far bring an entry to a mark.
func (b *batch) advance(entry int, to mark) {
	if last := len(b.steps) - 1; last >= 0 && b.steps[last].entry == entry && b.steps[last].epoch == to.epoch {
		b.steps = b.steps[:last]
	}
	b.steps = append(b.steps, step{len(b.records), entry, to})
}

// take adds records of the scanner's batch from an offset on, until it has maxBytes. It gives the next offset.
func (b *batch) take(s *scanner, of *log, from int64, maxBytes int) (next int64, err error) {
	for s.header.NumRecords > 0 {
		if b.bytes >= maxBytes {
			return from, nil
		}
		// Spare capacity is zeroed, which saves writing the whole record.
		count, left := len(b.records), len(s.header.Records)
		b.records = slices.Grow(b.records, 1)[:count+1]
		r := &b.records[count]
		var ok bool
		if b.headers, ok = s.nextRecord(r, b.headers); !ok || r.Offset < from {
			*r, b.records = record.Record{}, b.records[:count]
			if !ok {
				return from, errDamaged
			}
			continue
		}
		r.Origin, r.Stamp, from = &of.origin, of.stamp, r.Offset+1
		b.bytes += recordBytes + left - len(s.header.Records) + headerBytes*len(r.Headers)
		if of.growth != nil {
			b.bytes += of.growth(r)
		}
		if of.events && len(r.Headers) > 0 {
			b.liftEvent(r)
		}
	}
	return max(from, s.end.offset), nil
}

var (
	attributePrefix   = []byte("ce_")
	headerContentType = []byte("content-type")
)

// liftEvent follows the Kafka binding of CloudEvents.
func (b *batch) liftEvent(r *record.Record) {
	isEvent := slices.ContainsFunc(r.Headers, func(h record.Header) bool { return string(h.Key) == "ce_specversion" })
	first, kept := len(b.headers), r.Headers[:0]
	for _, h := range r.Headers {
		switch {
		case len(h.Value) > 0 && r.ContentType == nil && bytes.EqualFold(h.Key, headerContentType):
			r.ContentType = h.Value
		case isEvent && h.Value != nil && bytes.HasPrefix(h.Key, attributePrefix):
			b.headers = append(b.headers, record.Header{Key: h.Key[len(attributePrefix):], Value: h.Value})
		default:
			kept = append(kept, h)
		}
	}
	if r.Headers = slices.Clip(kept); isEvent {
		r.Attributes = slices.Clip(b.headers[first:])
	}
}
