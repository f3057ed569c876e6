package rabbitmq

import (
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// balancer passes each new connection to the next of its targets, until the test ends.
type balancer struct {
	address string
	silent  atomic.Bool // swallow everything, closes too
}

func newBalancer(t *testing.T, listen string, targets ...string) *balancer {
	listener, err := net.Listen("tcp", listen)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	b := &balancer{address: listener.Addr().String()}
	go func() {
		for turn := 0; ; turn++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", targets[turn%len(targets)])
			if err != nil {
				_ = client.Close()
				continue
			}
			go b.forward(t.Context().Done(), client, server)
			go b.forward(t.Context().Done(), server, client)
		}
	}()
	return b
}

func (b *balancer) forward(testEnded <-chan struct{}, from io.Reader, to io.WriteCloser) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if b.silent.Load() {
			<-testEnded
			return
		}
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}
