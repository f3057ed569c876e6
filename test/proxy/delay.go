package proxy

import (
	"io"
	"net"
	"sync"
	"time"

	"sluice/test/stack"
)

const (
	pieceBytes = 64 << 10
	// piecesOnTheWay is the link's window: up to 32 MiB, more than Linux gives a socket.
	piecesOnTheWay = 512
)

var pieces = sync.Pool{New: func() any { return new([pieceBytes]byte) }}

// Delay gives an address whose connections reach the server with that much round trip, until this program ends.
func Delay(server string, roundTrip time.Duration) string {
	listener, err := net.Listen("tcp", stack.FreeAddr())
	if err != nil {
		panic(err) // The port was reserved.
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", server)
			if err != nil {
				near.Close()
				continue
			}
			go carry(far, near, roundTrip/2)
			go carry(near, far, roundTrip/2)
		}
	}()
	return listener.Addr().String()
}

func carry(to io.WriteCloser, from io.Reader, delay time.Duration) {
	type piece struct {
		bytes *[pieceBytes]byte
		size  int
		due   time.Time
	}
	onTheWay := make(chan piece, piecesOnTheWay)
	go func() {
		defer close(onTheWay)
		for {
			bytes := pieces.Get().(*[pieceBytes]byte)
			size, err := from.Read(bytes[:])
			if err != nil {
				return
			}
			onTheWay <- piece{bytes, size, time.Now().Add(delay)}
		}
	}()
	defer to.Close()
	for p := range onTheWay {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.bytes[:p.size]) // The other direction notices a failure, and closes from.
		pieces.Put(p.bytes)
	}
}
