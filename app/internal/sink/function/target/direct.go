package target

import (
	"bufio"
	"cmp"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
)

// This file makes small calls over plain HTTP in the caller's own goroutine. http.Transport passes each
// through two more, which adds about a third to the CPU time of a call to a quick function (BenchmarkCall).

// maxDirectBytes fit a socket's buffers, so that writing cannot wait for a server that has already answered.
const maxDirectBytes = 16 << 10

type connection struct {
	net.Conn
	address string
	limit   io.LimitedReader
	in      *bufio.Reader
	out     *bufio.Writer
	usedAt  time.Time
}

// keptConnections are no more than the calls that have been in flight at once.
type keptConnections struct {
	mu   sync.Mutex
	idle []*connection
}

// directAddress gives "" if calls need TLS or a proxy.
func (t *Target) directAddress(to *address) string {
	if t.transport.Proxy != nil {
		if proxy, err := t.transport.Proxy(&http.Request{URL: to.url}); proxy != nil || err != nil {
			return ""
		}
	}
	if to.url.Scheme != "http" || !httpguts.ValidHostHeader(to.url.Host) {
		return ""
	}
	return net.JoinHostPort(to.url.Hostname(), cmp.Or(to.url.Port(), "80"))
}

// take closes the connections that it passes over.
func (k *keptConnections) take(address string, now time.Time) *connection {
	k.mu.Lock()
	defer k.mu.Unlock()
	for len(k.idle) > 0 {
		c := k.idle[len(k.idle)-1]
		if k.idle = k.idle[:len(k.idle)-1]; c.address == address && now.Sub(c.usedAt) < idleTimeout {
			return c
		}
		c.Close()
	}
	return nil
}

func (k *keptConnections) keep(c *connection) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.idle = append(k.idle, c)
}

// exchangeDirectly repeats a call on a new connection if the server had closed the kept one, as http.Transport does.
func (t *Target) exchangeDirectly(caller *Caller, address string, request *http.Request, now time.Time) (Answer, error) {
	if c := t.kept.take(address, now); c != nil {
		answer, heard, err := t.exchangeOn(caller, c, request, now)
		// Some servers say 408 as they close an idle connection.
		if heard && answer.Status != http.StatusRequestTimeout || caller.ctx.Err() != nil {
			return answer, err
		}
		if caller.connected.Store(false); request.GetBody != nil {
			request.Body, _ = request.GetBody()
		}
	}
	conn, err := t.transport.DialContext(caller.ctx, "tcp", address)
	if err != nil {
		return Answer{}, err
	}
	c := &connection{Conn: conn, address: address, limit: io.LimitedReader{R: conn}, out: bufio.NewWriter(conn)}
	c.in = bufio.NewReader(&c.limit)
	answer, _, err := t.exchangeOn(caller, c, request, now)
	return answer, err
}

// exchangeOn reports whether the server said anything.
func (t *Target) exchangeOn(caller *Caller, c *connection, request *http.Request, now time.Time) (answer Answer, heard bool, err error) {
	reusable := false
	caller.connected.Store(true)
	caller.using.Store(c)
	defer func() {
		if caller.using.Swap(nil) == c && reusable {
			t.kept.keep(c)
		} else {
			c.Close()
		}
	}()
	if err := caller.ctx.Err(); err != nil {
		return answer, false, err
	}
	c.usedAt, c.limit.N = now, 2*MaxAnswerBytes
	if err = request.Write(c.out); err == nil {
		err = c.out.Flush()
	}
	if err == nil {
		_, err = c.in.Peek(1)
	}
	if err != nil {
		return answer, false, err
	}
	response, err := http.ReadResponse(c.in, request) //nolint:bodyclose // Closing would read an endless body; the connection is closed instead.
	for err == nil && response.StatusCode < http.StatusOK && response.StatusCode != http.StatusSwitchingProtocols {
		response, err = http.ReadResponse(c.in, request) //nolint:bodyclose // As above.
	}
	if err != nil {
		return answer, true, err
	}
	answer, err = readAnswer(response)
	reusable = err == nil && !answer.TooLarge && !response.Close && answer.Status >= http.StatusOK && c.in.Buffered() == 0
	return answer, true, err
}
