package kafka

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/app/internal/record"
)

// The layout of a Kafka record batch, version 2.
const (
	batchLengthAt    = 8
	batchEpochAt     = 12
	batchMagicAt     = 16
	batchCRCEnd      = 21
	batchLastDeltaAt = 23
	batchHeaderBytes = 61
	batchMagic       = 2

	codecBits        = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

var (
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	decompressor = kgo.DefaultDecompressor()

	errDamaged   = errors.New("a record batch is damaged")
	errOldFormat = errors.New("records are stored in a format from before Kafka 0.11")
)

// wholeBatch gives the first batch, or nil. A broker cuts the last one where the answer is full.
func wholeBatch(data []byte) []byte {
	if len(data) <= batchMagicAt {
		return nil
	}
	size := batchEpochAt + int64(binary.BigEndian.Uint32(data[batchLengthAt:]))
	if size > int64(len(data)) {
		return nil
	}
	return data[:size]
}

func isCurrent(batch []byte) bool {
	return len(batch) >= batchHeaderBytes && batch[batchMagicAt] == batchMagic
}

// endOf passes the offsets that compaction has taken from the end of a batch.
func endOf(batch []byte) mark {
	last := int64(binary.BigEndian.Uint64(batch)) + int64(binary.BigEndian.Uint32(batch[batchLastDeltaAt:]))
	return mark{last + 1, int32(binary.BigEndian.Uint32(batch[batchEpochAt:]))}
}

// markAfter gives where the fetch after this one begins.
func markAfter(data []byte, at mark) mark {
	for batch := wholeBatch(data); isCurrent(batch); batch = wholeBatch(data) {
		if end := endOf(batch); end.offset > at.offset {
			at = end
		}
		data = data[len(batch):]
	}
	return at
}

// scanner reads the committed records of one partition out of an answer.
type scanner struct {
	data []byte
	// aborted transactions are yet to begin, in order; those of the producers in aborting have begun.
	aborted  []kmsg.FetchResponseTopicPartitionAbortedTransaction
	aborting []int64

	// header is that of the batch being read. Its Records and NumRecords are what is left of it.
	header kmsg.RecordBatch
	end    mark
}

func newScanner(p *kmsg.FetchResponseTopicPartition) scanner {
	slices.SortFunc(p.AbortedTransactions, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	return scanner{data: p.RecordBatches, aborted: p.AbortedTransactions}
}

// nextBatch reports whether there is one. A batch that a consumer must not see is left with no records.
func (s *scanner) nextBatch() (bool, error) {
	batch, h := wholeBatch(s.data), &s.header
	switch {
	case batch == nil:
		return false, nil
	case len(batch) > batchMagicAt && batch[batchMagicAt] < batchMagic:
		return false, errOldFormat
	case !isCurrent(batch) || h.ReadFrom(batch) != nil || uint32(h.CRC) != crc32.Checksum(batch[batchCRCEnd:], castagnoli):
		return false, errDamaged
	}
	s.data, s.end = s.data[len(batch):], endOf(batch)
	for len(s.aborted) > 0 && s.aborted[0].FirstOffset < s.end.offset {
		s.aborting, s.aborted = append(s.aborting, s.aborted[0].ProducerID), s.aborted[1:]
	}
	aborting := slices.Index(s.aborting, h.ProducerID)
	switch {
	case h.Attributes&controlBit != 0:
		if aborting >= 0 && s.isAbortMarker() {
			s.aborting = slices.Delete(s.aborting, aborting, aborting+1)
		}
		h.NumRecords = 0
	case h.Attributes&transactionalBit != 0 && aborting >= 0:
		h.NumRecords = 0
	case h.NumRecords > 0:
		var err error
		if h.Records, err = decompressor.Decompress(h.Records, kgo.CompressionCodecType(h.Attributes&codecBits)); err != nil {
			return false, fmt.Errorf("%w: %w", errDamaged, err)
		}
	}
	return true, nil
}

// isAbortMarker reads a control record's key: a version and a type, of which 0 is abort.
func (s *scanner) isAbortMarker() bool {
	var marker record.Record
	_, ok := s.nextRecord(&marker, nil)
	return ok && len(marker.Key) >= 4 && binary.BigEndian.Uint16(marker.Key[2:]) == 0
}

// nextRecord sets r's offset, time, key, value and headers. Those are appended to headers.
func (s *scanner) nextRecord(r *record.Record, headers []record.Header) (_ []record.Header, ok bool) {
	h := &s.header
	all := fields{rest: h.Records}
	in := fields{rest: all.bytes()}
	if len(in.rest) == 0 {
		return headers, false
	}
	h.Records, in.rest = all.rest, in.rest[1:] // the attributes are unused
	h.NumRecords--
	r.Time = h.FirstTimestamp + in.number()
	if h.Attributes&appendTimeBit != 0 {
		r.Time = h.MaxTimestamp
	}
	r.Offset = h.FirstOffset + in.number()
	r.Key = in.bytes()
	r.Value = in.bytes()
	if count := in.number(); count > 0 {
		first := len(headers)
		for ; count > 0 && !in.broken; count-- {
			headers = append(headers, record.Header{Key: in.bytes(), Value: in.bytes()})
		}
		r.Headers = slices.Clip(headers[first:])
	}
	return headers, !in.broken
}

type fields struct {
	rest   []byte
	broken bool
}

func (f *fields) number() int64 {
	n, width := kbin.Varlong(f.rest)
	if width <= 0 {
		f.broken = true
		return -1
	}
	f.rest = f.rest[width:]
	return n
}

// bytes gives nil for null.
func (f *fields) bytes() []byte {
	n := f.number()
	if n > int64(len(f.rest)) {
		f.broken = true
		return nil
	}
	if n < 0 {
		return nil
	}
	b := f.rest[:n:n]
	f.rest = f.rest[n:]
	return b
}
