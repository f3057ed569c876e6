package proxy

import (
	"encoding/binary"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// settle is long enough for a broker to act on a request before its connection goes.
const settle = 100 * time.Millisecond

type endTxnFault struct {
	hold time.Duration
	done chan struct{}
}

// DropEndTxnReply lets the next commit land, and closes its connection in place of the reply.
// The channel is closed when that is done.
func (p *Proxy) DropEndTxnReply() <-chan struct{} { return p.HoldEndTxn(0) }

// HoldEndTxn closes the connection of the next commit at once, and delivers its request late.
func (p *Proxy) HoldEndTxn(hold time.Duration) <-chan struct{} {
	fault := &endTxnFault{hold: hold, done: make(chan struct{})}
	p.endTxn.Store(fault)
	return fault.done
}

func (p *Proxy) forwardKafka(l *link, requests io.Reader) {
	for {
		var size [4]byte
		if _, err := io.ReadFull(requests, size[:]); err != nil {
			return
		}
		request := append(size[:], make([]byte, binary.BigEndian.Uint32(size[:]))...)
		if _, err := io.ReadFull(requests, request[len(size):]); err != nil {
			return
		}
		if kmsg.Key(binary.BigEndian.Uint16(request[len(size):])) == kmsg.EndTxn {
			if fault := p.endTxn.Swap(nil); fault != nil {
				fault.apply(l, request)
				return
			}
		}
		if _, err := l.server.Write(request); err != nil {
			return
		}
	}
}

func (f *endTxnFault) apply(l *link, request []byte) {
	defer close(f.done)
	l.muted.Store(true)
	if f.hold > 0 {
		l.client.Close()
		time.Sleep(f.hold)
	}
	_, _ = l.server.Write(request) // A broker that has gone is a fault too.
	time.Sleep(settle)
}
