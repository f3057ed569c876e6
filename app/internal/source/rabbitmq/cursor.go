package rabbitmq

import (
	"fmt"
	"strconv"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/source/rabbitmq/stream"
)

// stampRoom fits a time and a checksum in hexadecimal, with a hyphen between.
const stampRoom = 16 + 1 + 8

// cursor walks the messages of one chunk, and can stop between any two.
type cursor struct {
	chunk   stream.Chunk
	stamp   []byte
	offset  int64  // of the next message
	entries []byte // not yet walked

	// The sub-batch being walked: its plain body or, if it is damaged, the fault and its stored bytes.
	inSubBatch int
	body       []byte
	bodyBlock  *block // nil if the body lies in the chunk
	fault      error

	stored, unpacked shelf
}

// load makes room for a chunk's data, which the caller must fill before calling next.
func (c *cursor) load(chunk *stream.Chunk) (data []byte) {
	room := c.stored.take(int(chunk.Size) + stampRoom)
	stamp := strconv.AppendUint(room[chunk.Size:chunk.Size], uint64(chunk.Time), 16)
	stamp = strconv.AppendUint(append(stamp, '-'), uint64(chunk.CRC), 16)
	c.chunk, c.offset, c.inSubBatch = *chunk, chunk.First, 0
	c.stamp, c.entries = stamp[:len(stamp):len(stamp)], room[:chunk.Size]
	return c.entries
}

func (c *cursor) done() bool { return c.offset >= c.chunk.End() }

// next gives the message at offset. With a fault it gives the bytes as stored, or nil if an earlier
// message of the same sub-batch had them. An error means that the chunk itself is damaged.
func (c *cursor) next() (message []byte, fault, err error) {
	for c.inSubBatch == 0 {
		var whole bool
		if message, c.entries, whole = stream.CutMessage(c.entries); whole {
			c.offset++
			c.bodyBlock = nil
			return message, checkSize(message), nil
		}
		if err := c.enterSubBatch(); err != nil {
			return nil, nil, err
		}
	}
	c.inSubBatch--
	c.offset++
	if c.fault != nil {
		message, c.body = c.body, nil
		return message, c.fault, nil
	}
	message, c.body, _ = stream.CutMessage(c.body)
	return message, checkSize(message), nil
}

func (c *cursor) enterSubBatch() error {
	sub, rest, whole := stream.CutSubBatch(c.entries)
	if !whole || int64(sub.Records) > c.chunk.End()-c.offset {
		return pipeline.Stop(fmt.Errorf("the entries of the chunk at offset %d do not match its header: "+
			"check the broker's disk, and set the position to offset %d"+seeSettingAPosition, c.chunk.First, c.chunk.End()))
	}
	c.entries, c.inSubBatch, c.bodyBlock = rest, sub.Records, nil
	if sub.Records == 0 {
		return nil
	}
	if c.body, c.fault = sub.Unpack(c.unpacked.take); c.fault != nil {
		c.body = sub.Stored
		c.fault = fmt.Errorf("the sub-batch at offsets %d to %d is unreadable: %w", c.offset, c.offset+int64(sub.Records)-1, c.fault)
	} else if sub.Codec != stream.Uncompressed {
		c.bodyBlock = c.unpacked.current
	}
	return nil
}

func checkSize(message []byte) error {
	if len(message) > stream.MaxMessage {
		return fmt.Errorf("the message has %d bytes; the limit is %d MiB", len(message), stream.MaxMessage>>20)
	}
	return nil
}

// lend makes the rest of the chunk part of a batch.
func (c *cursor) lend(to *batch) {
	to.pin(c.stored.current)
	to.marks = append(to.marks, mark{len(to.records), fingerprintOf(&c.chunk)})
	to.consumed += chunkOverhead
}

// finish forgets a chunk that is done.
func (c *cursor) finish() {
	c.stamp, c.entries, c.body, c.bodyBlock = nil, nil, nil, nil
	c.stored.shed()
	c.unpacked.shed()
}
