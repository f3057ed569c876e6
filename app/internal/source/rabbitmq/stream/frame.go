// Package stream is the consumer's side of the RabbitMQ stream protocol.
//
// Dial gives a Conn, which becomes either a Session, for questions and elections that many
// goroutines share, or a Feed, from which one goroutine pulls the chunks of one stream.
package stream

import (
	"encoding/binary"
	"errors"
)

// Limits on what a broker may send. Each is checked before memory is set aside.
const (
	MaxChunk    = 256 << 20 // the data of one chunk
	MaxSubBatch = 64 << 20  // one sub-batch, decompressed
	MaxMessage  = 64 << 20  // one message
	MaxFrame    = 1 << 20   // any frame that is not a chunk
)

const (
	keySubscribe        = 0x07
	keyDeliver          = 0x08
	keyCredit           = 0x09
	keyUnsubscribe      = 0x0c
	keyMetadata         = 0x0f
	keyMetadataUpdate   = 0x10
	keyPeerProperties   = 0x11
	keySASLHandshake    = 0x12
	keySASLAuthenticate = 0x13
	keyTune             = 0x14
	keyOpen             = 0x15
	keyClose            = 0x16
	keyHeartbeat        = 0x17
	keyPartitions       = 0x19
	keyConsumerUpdate   = 0x1a
	keyStreamStats      = 0x1c
	replyBit            = 0x8000

	// frameHead is the size, the key and the version. The size counts all but itself.
	frameHead = 8
)

// frame is an outgoing frame being built.
type frame []byte

func newFrame(key uint16) frame { return make(frame, 4, 64).u16(key).u16(1) }

// newRequest leaves room for the correlation id, which numbered fills in.
func newRequest(key uint16) frame { return newFrame(key).u32(0) }

func (f frame) numbered(id uint32) frame {
	binary.BigEndian.PutUint32(f[frameHead:], id)
	return f
}

func (f frame) u8(v uint8) frame   { return append(f, v) }
func (f frame) u16(v uint16) frame { return binary.BigEndian.AppendUint16(f, v) }
func (f frame) u32(v uint32) frame { return binary.BigEndian.AppendUint32(f, v) }
func (f frame) i64(v int64) frame  { return binary.BigEndian.AppendUint64(f, uint64(v)) }
func (f frame) str(v string) frame { return append(f.u16(uint16(len(v))), v...) }

// pairs appends a map given as key, value, key, value.
func (f frame) pairs(items ...string) frame {
	f = f.u32(uint32(len(items) / 2))
	for _, item := range items {
		f = f.str(item)
	}
	return f
}

func (f frame) sealed() []byte {
	binary.BigEndian.PutUint32(f, uint32(len(f)-4))
	return f
}

var errShortFrame = errors.New("the broker sent a frame that ends before its fields do")

// fields reads the body of a frame. After the first overrun it gives zeros and err is set.
type fields struct {
	rest []byte
	err  error
}

func (f *fields) take(n int) []byte {
	if n > len(f.rest) {
		f.rest, f.err = nil, errShortFrame
		return nil
	}
	taken := f.rest[:n]
	f.rest = f.rest[n:]
	return taken
}

func (f *fields) number(width int) (v uint64) {
	for _, b := range f.take(width) {
		v = v<<8 | uint64(b)
	}
	return v
}

func (f *fields) u8() uint8   { return uint8(f.number(1)) }
func (f *fields) u16() uint16 { return uint16(f.number(2)) }
func (f *fields) u32() uint32 { return uint32(f.number(4)) }
func (f *fields) i64() int64  { return int64(f.number(8)) }

// str reads a null string, which has a negative length, as empty.
func (f *fields) str() string { return string(f.take(max(0, int(int16(f.u16()))))) }

// count reads the length of an array, whose items take at least two bytes each.
func (f *fields) count() int {
	n := f.u32()
	if uint64(n) > uint64(len(f.rest)/2) {
		f.rest, f.err = nil, errShortFrame
		return 0
	}
	return int(n)
}

func (f *fields) strings() []string {
	items := make([]string, f.count())
	for i := range items {
		items[i] = f.str()
	}
	return items
}

func (f *fields) pairs() map[string]string {
	items := map[string]string{}
	for range f.count() {
		key := f.str()
		items[key] = f.str()
	}
	return items
}

// status reads a reply's code and gives it as an error unless it is OK.
func (f *fields) status() error {
	if code := Code(f.u16()); f.err == nil && code != codeOK {
		return code
	}
	return f.err
}

// From says where a subscription starts. Delivery always begins at the start of a chunk.
type From struct {
	kind  uint16
	value int64
}

// First is the oldest chunk that retention has left.
func First() From { return From{kind: 1} }

// Last is the newest chunk of messages or, without one, the end.
func Last() From { return From{kind: 2} }

func next() From { return From{kind: 3} }

// Offset is the chunk that holds offset. Too low means First, and too high the end.
func Offset(offset int64) From { return From{4, offset} }

// Time is the first chunk written at or after these Unix milliseconds, or else the end.
func Time(millis int64) From { return From{5, millis} }

func subscribeRequest(id uint8, stream string, from From, credit uint16, properties ...string) frame {
	f := newRequest(keySubscribe).u8(id).str(stream).u16(from.kind)
	if from.kind >= 4 {
		f = f.i64(from.value)
	}
	// Without this selector tracking chunks are hidden, and their offsets look like lost records.
	return f.u16(credit).pairs(append(properties, "chunk_selector", "all")...)
}
