// Package ledger publishes numbered messages to streams, and checks that Kafka gets each once and in order.
package ledger

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
)

const (
	keys       = 1000
	frameBytes = 64 << 10
	patience   = 5 * time.Second
)

// Publisher leaves a stream with exactly the messages 0, 1, 2 and so on, whatever happens to the
// brokers: it repeats what was not confirmed, and the broker drops the repeats. It speaks the
// protocol itself because the official client's retries cannot be bounded or cancelled.
type Publisher struct {
	Addresses []string
	Stream    string
	// Padding is the number of bytes added to each body.
	Padding int

	sent  int
	dials int
	conn  net.Conn
	in    *bufio.Reader
}

// Sent is the number of confirmed messages.
func (p *Publisher) Sent() int { return p.sent }

// Publish adds count messages. It gives up only when ctx ends.
func (p *Publisher) Publish(ctx context.Context, count int) error {
	for end := p.sent + count; p.sent < end; {
		err := p.publishFrame(end)
		if err == nil {
			continue
		}
		p.Close()
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("publishing to %s: %w", p.Stream, err)
		}
	}
	return nil
}

// Close drops the connection. Publish would open another.
func (p *Publisher) Close() {
	if p.conn != nil {
		p.conn.Close()
		p.conn = nil
	}
}

// Commands of the stream protocol.
const (
	declarePublisher = 0x01
	publish          = 0x02
	publishConfirm   = 0x03
	peerProperties   = 0x11
	saslHandshake    = 0x12
	saslAuthenticate = 0x13
	tune             = 0x14
	open             = 0x15
)

var wire = binary.BigEndian

// PublishEntry adds one entry of a chunk as it is, however broken: a sized message or a sub-batch.
func (p *Publisher) PublishEntry(entry []byte) error {
	return p.confirm(1, append(wire.AppendUint64(nil, uint64(p.sent+1)), entry...))
}

func (p *Publisher) publishFrame(end int) error {
	var messages []byte
	count := 0
	for ; p.sent+count < end && len(messages) < frameBytes; count++ {
		n := p.sent + count
		messages = appendSized(wire.AppendUint64(messages, uint64(n+1)), p.message(n))
	}
	return p.confirm(count, messages)
}

func (p *Publisher) confirm(count int, messages []byte) error {
	if p.conn == nil {
		if err := p.connect(); err != nil {
			return err
		}
	}
	if err := p.send(publish, append(wire.AppendUint32([]byte{0}, uint32(count)), messages...)); err != nil {
		return err
	}
	for confirmed := 0; confirmed < count; {
		frame, err := p.receive()
		if err != nil {
			return err
		}
		if wire.Uint16(frame) != publishConfirm {
			return fmt.Errorf("got command %#x in place of a confirm", wire.Uint16(frame))
		}
		confirmed += int(wire.Uint32(frame[5:]))
	}
	p.sent += count
	return nil
}

// message is AMQP 1.0: properties with only a message id, and one data section.
func (p *Publisher) message(n int) []byte {
	id := fmt.Sprintf("k%d", n%keys)
	message := append([]byte{0, 0x53, 0x73, 0xc0, byte(len(id) + 3), 1, 0xa1, byte(len(id))}, id...)
	body := fmt.Appendf(nil, `{"stream":%q,"n":%d,"padding":"%s"}`, p.Stream, n, strings.Repeat(".", p.Padding))
	return appendSized(append(message, 0, 0x53, 0x75, 0xb0), body)
}

func (p *Publisher) connect() (err error) {
	p.dials++
	if p.conn, err = net.DialTimeout("tcp", p.Addresses[p.dials%len(p.Addresses)], patience); err != nil {
		return err
	}
	p.in = bufio.NewReader(p.conn)
	do := func(step func() error) {
		if err == nil {
			err = step()
		}
	}
	do(func() error { return p.request(peerProperties, make([]byte, 4)) })
	do(func() error { return p.request(saslHandshake, nil) })
	do(func() error {
		return p.request(saslAuthenticate, appendSized(appendText(nil, "PLAIN"), []byte("\x00guest\x00guest")))
	})
	do(func() error { _, err := p.receive(); return err })
	do(func() error { return p.send(tune, wire.AppendUint32(wire.AppendUint32(nil, 1<<20), 0)) })
	do(func() error { return p.request(open, appendText(nil, "/")) })
	do(func() error {
		return p.request(declarePublisher, appendText(appendText([]byte{0}, "ledger"), p.Stream))
	})
	return err
}

func (p *Publisher) request(command uint16, fields []byte) error {
	const correlationID, ok = 1, 1
	if err := p.send(command, append(wire.AppendUint32(nil, correlationID), fields...)); err != nil {
		return err
	}
	reply, err := p.receive()
	if err == nil && (len(reply) < 10 || wire.Uint16(reply[8:]) != ok) {
		err = fmt.Errorf("command %#x was refused: %x", command, reply)
	}
	return err
}

func (p *Publisher) send(command uint16, fields []byte) error {
	const version = 1
	if err := p.conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	_, err := p.conn.Write(appendSized(nil, append(wire.AppendUint16(wire.AppendUint16(nil, command), version), fields...)))
	return err
}

func (p *Publisher) receive() ([]byte, error) {
	var size uint32
	if err := binary.Read(p.in, wire, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(p.in, frame)
	return frame, err
}

func appendSized(to, b []byte) []byte { return append(wire.AppendUint32(to, uint32(len(b))), b...) }

func appendText(to []byte, s string) []byte {
	return append(wire.AppendUint16(to, uint16(len(s))), s...)
}
