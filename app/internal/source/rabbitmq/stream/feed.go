package stream

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"
	"time"
)

const (
	// window is the credit, in chunks. It is sized for chunks of one small message; for large ones
	// TCP holds the broker back long before.
	window = 8192
	// refill stays well under half the window, because the broker resumes only above that half.
	refill = window / 4

	// filteredPulse is how often Next returns while the broker filters everything out.
	filteredPulse = 250 * time.Millisecond

	pingRequest, drainRequest = 1, 2
)

// Filter makes the broker skip the chunks whose Bloom filter holds none of the values.
type Filter struct {
	Values          []string
	MatchUnfiltered bool
}

// Feed pulls one stream's chunks from the socket. Nothing reads ahead but the kernel.
// Only Close and Abort may be called from another goroutine.
type Feed struct {
	*Conn
	chunk  Chunk
	left   int64 // unread bytes of the chunk's frame
	owed   uint16
	credit frame

	drains  int  // calls of Drain that the broker has yet to answer
	quiet   bool // no chunk has come since the last call of Drain
	drained bool
}

// NewFeed takes over a connection that was dialled with ForFeed. The filter may be nil.
func NewFeed(ctx context.Context, conn *Conn, stream string, from From, filter *Filter) (*Feed, error) {
	defer context.AfterFunc(ctx, func() { conn.Abort(context.Cause(ctx)) })()
	pulse := conn.heartbeat / 2
	var properties []string
	if filter != nil {
		pulse = filteredPulse
		properties = []string{"match-unfiltered", strconv.FormatBool(filter.MatchUnfiltered)}
		for i, value := range filter.Values {
			properties = append(properties, "filter."+strconv.Itoa(i), value)
		}
	}
	if _, err := conn.exchange(keySubscribe, subscribeRequest(0, stream, from, window, properties...)); err != nil {
		return nil, conn.fail(err)
	}
	go conn.keepSending(ping(pingRequest), pulse)
	return newFeed(conn), nil
}

func newFeed(conn *Conn) *Feed { return &Feed{Conn: conn, credit: newFrame(keyCredit).u8(0)} }

// ping asks for the members of no stream, which is the cheapest request that has a reply.
func ping(id uint32) frame { return newRequest(keyMetadata).numbered(id).u32(0) }

// Ready reports whether more than the current chunk has begun to arrive.
func (f *Feed) Ready() bool { return int64(f.in.Buffered()) > f.left || f.arrived() }

// Arrivals changes whenever bytes are taken from the socket. While it stays the same, every chunk
// that Next returns had already been sent.
func (f *Feed) Arrivals() uint64 { return f.socket.reads }

// Next waits for a frame and gives the header of its chunk, valid until the next call, or nil for
// a mere sign of life. The chunk's data is skipped unless ReadData is called.
func (f *Feed) Next() (*Chunk, error) {
	chunk, err := f.next()
	if err != nil {
		return nil, f.fail(err)
	}
	return chunk, nil
}

func (f *Feed) next() (*Chunk, error) {
	if _, err := f.in.Discard(int(f.left)); err != nil {
		return nil, err
	}
	f.left, f.drained = 0, false
	if f.owed >= refill {
		if err := f.repay(); err != nil {
			return nil, err
		}
	}
	key, size, err := f.readHead()
	if err != nil {
		return nil, err
	}
	if key != keyDeliver {
		return nil, f.control(key, size)
	}
	f.owed++
	f.quiet = false
	_, f.chunk, f.left, err = f.readDeliver(size)
	return &f.chunk, err
}

func (f *Feed) control(key uint16, size int64) error {
	body, err := f.readBody(key, size)
	switch {
	case err != nil:
		return err
	case key == keyMetadataUpdate, key == keyCredit|replyBit: // credit is answered only to refuse it
		return ErrDropped
	case key == keyMetadata|replyBit && body.u32() == drainRequest:
		f.drains--
		f.drained = f.quiet && f.drains == 0
	}
	return nil
}

func (f *Feed) repay() error {
	owed := f.owed
	f.owed = 0
	return f.send(f.credit.u16(owed))
}

// ReadData fills a buffer of the chunk's Size and verifies the checksum.
func (f *Feed) ReadData(into []byte) error {
	if _, err := io.ReadFull(f.in, into); err != nil {
		return f.fail(err)
	}
	f.left -= int64(len(into))
	if crc32.ChecksumIEEE(into) != f.chunk.CRC {
		return f.fail(fmt.Errorf("the chunk at offset %d does not match its checksum", f.chunk.First))
	}
	return nil
}

// Drain asks the broker to show that it has nothing to send. Credit, even of zero, makes it read on
// to the end of the stream, and it answers the ping only after that.
func (f *Feed) Drain() error {
	f.drains++
	f.quiet = true
	err := f.repay()
	if err == nil {
		err = f.send(ping(drainRequest))
	}
	if err != nil {
		return f.fail(err)
	}
	return nil
}

// Draining reports whether Drain has yet to be answered.
func (f *Feed) Draining() bool { return f.drains > 0 }

// Drained reports whether the last frame proved that, of all that this member had committed when
// Drain was called, nothing is left to deliver.
func (f *Feed) Drained() bool { return f.drained }
