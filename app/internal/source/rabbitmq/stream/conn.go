package stream

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"time"
)

// Node is the address that a broker advertises. It names the node, but may be unreachable.
type Node struct {
	Host string
	Port int
}

func (n Node) String() string { return net.JoinHostPort(n.Host, strconv.Itoa(n.Port)) }

// Version is a RabbitMQ release, such as 4.2.5.
type Version string

// AtLeast takes a version that it cannot read, such as a vendor's, to be recent.
func (v Version) AtLeast(major, minor int) bool {
	var hasMajor, hasMinor int
	if _, err := fmt.Sscanf(string(v), "%d.%d", &hasMajor, &hasMinor); err != nil {
		return true
	}
	return hasMajor > major || hasMajor == major && hasMinor >= minor
}

// Conn is a connection that has logged in.
type Conn struct {
	Node    Node
	Version Version

	socket    *socket
	arrived   func() bool
	in        *bufio.Reader
	heartbeat time.Duration

	writing sync.Mutex
	out     io.Writer

	life context.Context
	end  context.CancelCauseFunc
}

// Err is nil until the connection has ended, and then the first reason.
func (c *Conn) Err() error { return context.Cause(c.life) }

// Close says goodbye, which keeps a warning out of the broker's log, but does not wait on the broker.
func (c *Conn) Close() {
	giveUp := time.AfterFunc(50*time.Millisecond, func() { c.Abort(errClosed) })
	defer giveUp.Stop()
	_ = c.send(newRequest(keyClose).u16(uint16(codeOK)).str("OK"))
	c.Abort(errClosed)
}

// Abort ends the connection at once, from any goroutine. Calls in progress return the reason.
func (c *Conn) Abort(reason error) {
	c.end(reason)
	_ = c.socket.Close()
}

// fail ends the connection and gives the first reason, of which err may be a mere consequence.
func (c *Conn) fail(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the broker dropped the connection: %w", err)
	}
	c.Abort(err)
	return c.Err()
}

func (c *Conn) send(f frame) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	_, err := c.out.Write(f.sealed())
	return err
}

// keepSending runs apart from reading, so that back-pressure cannot hold it up.
func (c *Conn) keepSending(f frame, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-c.life.Done():
			return
		case <-ticker.C:
			// The reading side meets the same fault, after what has already arrived.
			if c.send(f) != nil {
				return
			}
		}
	}
}

// readHead gives the next frame's key and the size of its body.
func (c *Conn) readHead() (key uint16, size int64, err error) {
	head, err := c.in.Peek(frameHead)
	if err != nil {
		return 0, 0, err
	}
	key, size = binary.BigEndian.Uint16(head[4:]), int64(binary.BigEndian.Uint32(head))-4
	if size < 0 {
		return 0, 0, errShortFrame
	}
	if key != keyDeliver && size > MaxFrame {
		return 0, 0, fmt.Errorf("the broker sent a frame of %d bytes; the limit is %d", size, MaxFrame)
	}
	_, err = c.in.Discard(frameHead)
	return key, size, err
}

// readBody reads any frame but Deliver. It answers a Close and gives it as an error.
func (c *Conn) readBody(key uint16, size int64) (*fields, error) {
	body := &fields{rest: make([]byte, size)}
	if _, err := io.ReadFull(c.in, body.rest); err != nil {
		return nil, err
	}
	if key == keyClose {
		id, code, reason := body.u32(), Code(body.u16()), body.str()
		_ = c.send(newFrame(keyClose | replyBit).u32(id).u16(uint16(codeOK)))
		return nil, fmt.Errorf("the broker closed the connection: %q: %w", reason, code)
	}
	return body, nil
}

// readDeliver reads a Deliver frame up to the chunk's data, and gives how much of the frame is left.
func (c *Conn) readDeliver(size int64) (subscription uint8, chunk Chunk, left int64, err error) {
	const head = 1 + chunkHeaderSize
	if size < head {
		return 0, Chunk{}, 0, errShortFrame
	}
	raw, err := c.in.Peek(head)
	if err != nil {
		return 0, Chunk{}, 0, err
	}
	subscription, left = raw[0], size-head
	if chunk, err = parseChunk(raw[1:]); err != nil {
		return 0, Chunk{}, 0, err
	}
	if chunk.Size > left {
		return 0, Chunk{}, 0, errShortFrame
	}
	_, err = c.in.Discard(head)
	return subscription, chunk, left, err
}
