package kafkatxn

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/components/buffers"
	"sluice/components/commit"
)

// The layout of a Kafka record batch, version 2.
const (
	batchMagic       = 2
	batchLengthEnd   = 12
	batchCRCStart    = 17
	batchCRCEnd      = 21
	batchHeaderBytes = 61
	transactionalBit = 0x10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// batch is a Kafka record batch in the making.
type batch struct {
	bytes            []byte
	count            int32
	firstAt, largest int64 // timestamps

	// These are set when a request takes it.
	to                  *target
	partition, sequence int32
}

func newBatch(millis int64, expectedBytes int) *batch {
	return &batch{bytes: buffers.Get(max(expectedBytes, batchHeaderBytes))[:batchHeaderBytes], firstAt: millis, largest: millis}
}

func (b *batch) add(r *commit.Record) {
	const attributes = 0
	delta := r.Time - b.firstAt
	size := 1 + kbin.VarlongLen(delta) + kbin.VarintLen(b.count) + sizedLen(r.Key) + sizedLen(r.Value) + kbin.VarintLen(int32(len(r.Headers)))
	for i := range r.Headers {
		size += sizedLen(r.Headers[i].Key) + sizedLen(r.Headers[i].Value)
	}
	if needed := len(b.bytes) + binary.MaxVarintLen32 + size; needed > cap(b.bytes) {
		b.bytes = buffers.Move(b.bytes, max(needed, 2*cap(b.bytes)))
	}
	out := append(kbin.AppendVarint(b.bytes, int32(size)), attributes)
	out = kbin.AppendVarint(kbin.AppendVarlong(out, delta), b.count)
	out = kbin.AppendVarintBytes(kbin.AppendVarintBytes(out, r.Key), r.Value)
	out = kbin.AppendVarint(out, int32(len(r.Headers)))
	for i := range r.Headers {
		name := r.Headers[i].Key // which cannot be null
		out = kbin.AppendVarintBytes(append(kbin.AppendVarint(out, int32(len(name))), name...), r.Headers[i].Value)
	}
	b.bytes, b.largest = out, max(b.largest, r.Time)
	b.count++
}

// sizedLen holds for nil too: -1 takes one byte, as 0 does.
func sizedLen(b []byte) int { return kbin.VarintLen(int32(len(b))) + len(b) }

var compressed = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// seal compresses, and fills in the header.
func (b *batch) seal(by producerID) []byte {
	header := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: batchMagic, Attributes: transactionalBit,
		LastOffsetDelta: b.count - 1, NumRecords: b.count, FirstTimestamp: b.firstAt, MaxTimestamp: b.largest,
		ProducerID: by.id, ProducerEpoch: by.epoch, FirstSequence: b.sequence,
	}
	if compressor := b.to.compressor; compressor != nil {
		scratch := compressed.Get().(*bytes.Buffer)
		defer compressed.Put(scratch)
		scratch.Reset()
		plain := b.bytes[batchHeaderBytes:]
		if smaller, codec := compressor.Compress(scratch, plain); smaller != nil && len(smaller) < len(plain) {
			b.bytes = append(b.bytes[:batchHeaderBytes], smaller...)
			header.Attributes |= int16(codec)
		}
	}
	header.Length = int32(len(b.bytes) - batchLengthEnd)
	header.AppendTo(b.bytes[:0])
	binary.BigEndian.PutUint32(b.bytes[batchCRCStart:], crc32.Checksum(b.bytes[batchCRCEnd:], castagnoli))
	return b.bytes
}
