// Package proxy puts faults between a client and servers on loopback.
package proxy

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"sluice/test/stack"
)

// Proxy is a group of listeners that fail together.
type Proxy struct {
	silent atomic.Bool
	// endTxn, if set, takes over the connection that carries the next EndTxn request.
	endTxn atomic.Pointer[endTxnFault]

	mu        sync.Mutex
	listeners []net.Listener
	links     map[*link]bool
}

// link is one client's connection.
type link struct {
	client, server net.Conn
	// muted drops the server's replies.
	muted atomic.Bool
	cut   atomic.Bool
}

func (l *link) close() {
	l.cut.Store(true)
	l.client.Close()
	l.server.Close()
}

// New makes a Proxy without listeners.
func New() *Proxy { return &Proxy{links: map[*link]bool{}} }

// Balance gives an address whose connections go to the servers in turn.
func (p *Proxy) Balance(servers ...string) string {
	return p.listen(servers, func(l *link, requests io.Reader) { _, _ = io.Copy(l.server, requests) })
}

// Kafka gives an address for one broker, on which the faults of EndTxn work.
func (p *Proxy) Kafka(broker string) string { return p.listen([]string{broker}, p.forwardKafka) }

func (p *Proxy) listen(servers []string, forward func(*link, io.Reader)) string {
	listener, err := net.Listen("tcp", stack.FreeAddr())
	if err != nil {
		panic(err) // The port was reserved.
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listeners = append(p.listeners, listener)
	go func() {
		for turn := 0; ; turn++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client, servers[turn%len(servers)], forward)
		}
	}()
	return listener.Addr().String()
}

func (p *Proxy) serve(client net.Conn, address string, forward func(*link, io.Reader)) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	l := &link{client: client, server: server}
	p.mu.Lock()
	p.links[l] = true
	p.mu.Unlock()
	defer func() {
		l.close()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.links, l)
	}()
	go func() {
		defer client.Close()
		_, _ = io.Copy(replies{l}, gated{p, l, server})
	}()
	forward(l, gated{p, l, client})
}

// gated holds back what it has read, and the end of the connection too, while the proxy is silent.
type gated struct {
	proxy *Proxy
	link  *link
	from  io.Reader
}

func (g gated) Read(b []byte) (int, error) {
	n, err := g.from.Read(b)
	for g.proxy.silent.Load() && !g.link.cut.Load() {
		time.Sleep(20 * time.Millisecond)
	}
	return n, err
}

type replies struct{ link *link }

func (r replies) Write(b []byte) (int, error) {
	if r.link.muted.Load() {
		return len(b), nil
	}
	return r.link.client.Write(b)
}

// Silence stops forwarding without closing anything, or goes on again with what it held back.
func (p *Proxy) Silence(silent bool) { p.silent.Store(silent) }

// Cut closes all connections.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.close()
	}
}

// Close stops listening and cuts.
func (p *Proxy) Close() {
	p.mu.Lock()
	for _, listener := range p.listeners {
		listener.Close()
	}
	p.mu.Unlock()
	p.Cut()
}
