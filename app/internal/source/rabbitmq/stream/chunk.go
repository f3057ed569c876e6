package stream

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

const (
	chunkHeaderSize    = 48
	chunkMagic         = 0x50
	subBatchHeaderSize = 11
	subBatchBit        = 0x80
)

// Chunk is the header of a run of entries that the broker wrote at once.
type Chunk struct {
	First    int64 // the first offset, which is also the chunk's id
	Records  int64 // how many offsets it takes
	Time     int64 // when it was written, in Unix milliseconds
	Size     int64 // of the data
	CRC      uint32
	Tracking bool // it holds consumers' offsets or publishers' sequence numbers, not messages
	Labelled bool // a publisher gave the broker a filter value for some message in it
}

// End is the offset after the chunk.
func (c *Chunk) End() int64 { return c.First + c.Records }

// CheckSize refuses a chunk past MaxChunk.
func (c *Chunk) CheckSize() error {
	if c.Size > MaxChunk {
		return fmt.Errorf("the chunk at offset %d has %d bytes; %w", c.First, c.Size, ErrChunkTooLarge)
	}
	return nil
}

func parseChunk(header []byte) (Chunk, error) {
	if header[0] != chunkMagic {
		return Chunk{}, fmt.Errorf("the broker sent a chunk of the unknown format %#x", header[0])
	}
	c := Chunk{
		Tracking: header[1] != 0,
		Labelled: header[44] != 0,
		Records:  int64(binary.BigEndian.Uint32(header[4:])),
		Time:     int64(binary.BigEndian.Uint64(header[8:])),
		First:    int64(binary.BigEndian.Uint64(header[24:])),
		CRC:      binary.BigEndian.Uint32(header[32:]),
		Size:     int64(binary.BigEndian.Uint32(header[36:])),
	}
	if c.First < 0 || c.First > math.MaxInt64-c.Records {
		return Chunk{}, errors.New("the broker sent a chunk whose offsets are out of range")
	}
	return c, nil
}

// CutMessage takes one message off the front of a chunk's data or of a sub-batch's plain body.
// It reports false if what comes next is not a whole message.
func CutMessage(data []byte) (message, rest []byte, ok bool) {
	if len(data) < 4 {
		return nil, data, false
	}
	size := binary.BigEndian.Uint32(data)
	if size > math.MaxInt32 || int(size) > len(data)-4 {
		return nil, data, false
	}
	end := 4 + int(size)
	return data[4:end:end], data[end:], true
}

// SubBatch is an entry of several messages, as a publisher made it. The broker never looks inside.
type SubBatch struct {
	Codec     Codec
	Records   int
	PlainSize int64
	Stored    []byte
}

// CutSubBatch takes one sub-batch off the front of a chunk's data.
// It reports false if what comes next is not a whole sub-batch.
func CutSubBatch(data []byte) (batch SubBatch, rest []byte, ok bool) {
	if len(data) < subBatchHeaderSize || data[0]&subBatchBit == 0 {
		return SubBatch{}, data, false
	}
	size := binary.BigEndian.Uint32(data[7:])
	if int64(size) > int64(len(data)-subBatchHeaderSize) {
		return SubBatch{}, data, false
	}
	end := subBatchHeaderSize + int(size)
	return SubBatch{
		Codec:     Codec(data[0] >> 4 & 7),
		Records:   int(binary.BigEndian.Uint16(data[1:])),
		PlainSize: int64(binary.BigEndian.Uint32(data[3:])),
		Stored:    data[subBatchHeaderSize:end:end],
	}, data[end:], true
}

// Unpack gives the plain body, on which CutMessage succeeds exactly Records times.
// It calls allocate if the sub-batch is compressed.
func (b SubBatch) Unpack(allocate func(size int) []byte) ([]byte, error) {
	plain := b.Stored
	if b.Codec != Uncompressed {
		if b.PlainSize > MaxSubBatch {
			return nil, fmt.Errorf("it unpacks to %d bytes; the limit is %d MiB", b.PlainSize, MaxSubBatch>>20)
		}
		plain = allocate(int(b.PlainSize))
		if err := b.Codec.decompress(plain, b.Stored); err != nil {
			return nil, err
		}
	}
	rest := plain
	for n := range b.Records {
		var ok bool
		if _, rest, ok = CutMessage(rest); !ok {
			return nil, fmt.Errorf("it holds %d of the %d messages that it declares", n, b.Records)
		}
	}
	if len(rest) > 0 {
		return nil, fmt.Errorf("it holds more than the %d messages that it declares", b.Records)
	}
	return plain, nil
}
