package stream

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"
)

const (
	// dialPatience bounds each step of connecting. A broker takes 3 s to refuse a login.
	dialPatience = 5 * time.Second
	readBuffer   = 64 << 10

	// feedHeartbeat is what the broker expects of a Feed. While it sends a backlog, or waits for
	// room in the socket, it reads nothing, and with a short heartbeat it would then drop a client
	// that had been sending all along. A Feed watches the broker by asking it questions instead.
	feedHeartbeat = 10 * time.Minute
)

// Options say how to log in.
type Options struct {
	Name               string // shown in the broker's list of connections
	VHost              string
	Mechanism          string // PLAIN or EXTERNAL
	Username, Password string
	TLS                *tls.Config   // nil: off. An empty ServerName means the host dialled.
	Heartbeat          time.Duration // whole seconds; two without a byte end the connection
	ForFeed            bool          // the connection is meant for NewFeed, not NewSession
}

// Dial connects and logs in. The context only governs that.
func Dial(ctx context.Context, address string, options Options) (*Conn, error) {
	dialer := net.Dialer{Timeout: dialPatience}
	tcp, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	var secure func(net.Conn) net.Conn
	if options.TLS != nil {
		settings := options.TLS.Clone()
		if settings.ServerName == "" {
			settings.ServerName, _, _ = net.SplitHostPort(address)
		}
		secure = func(plain net.Conn) net.Conn { return tls.Client(plain, settings) }
	}
	c := newConn(tcp, secure, options.Heartbeat)
	defer context.AfterFunc(ctx, func() { c.Abort(context.Cause(ctx)) })()
	if c.arrived, err = arrivalProbe(tcp.(*net.TCPConn)); err == nil {
		err = c.handshake(options)
	}
	if err != nil {
		return nil, c.fail(err)
	}
	c.socket.patience = 2 * options.Heartbeat
	return c, nil
}

func newConn(transport net.Conn, secure func(net.Conn) net.Conn, heartbeat time.Duration) *Conn {
	c := &Conn{socket: &socket{Conn: transport, patience: dialPatience}, heartbeat: heartbeat}
	c.life, c.end = context.WithCancelCause(context.Background())
	var top net.Conn = c.socket
	if secure != nil {
		top = secure(top)
	}
	c.in, c.out = bufio.NewReaderSize(top, readBuffer), top
	return c
}

func (c *Conn) handshake(options Options) error {
	if err := c.greet(options.Name); err != nil {
		return err
	}
	if err := c.authenticate(options); err != nil {
		return err
	}
	tune, err := c.await(keyTune)
	if err != nil {
		return err
	}
	heartbeat := options.Heartbeat
	if options.ForFeed {
		heartbeat = max(heartbeat, feedHeartbeat)
	}
	if err := c.send(newFrame(keyTune | replyBit).u32(tune.u32()).u32(uint32(heartbeat / time.Second))); err != nil {
		return err
	}
	opened, err := c.exchange(keyOpen, newRequest(keyOpen).str(options.VHost))
	if err != nil {
		return err
	}
	properties := opened.pairs()
	c.Node.Host = properties["advertised_host"]
	c.Node.Port, _ = strconv.Atoi(properties["advertised_port"])
	return opened.err
}

func (c *Conn) greet(name string) error {
	if err := c.send(newRequest(keyPeerProperties).pairs("connection_name", name, "product", "sluice")); err != nil {
		return err
	}
	// A frame within MaxFrame starts with a zero. AMQP, HTTP and TLS answers do not.
	if first, err := c.in.Peek(1); err != nil {
		return err
	} else if first[0] != 0 {
		return ErrWrongProtocol
	}
	reply, err := c.awaitReply(keyPeerProperties)
	if err != nil {
		return err
	}
	c.Version = Version(reply.pairs()["version"])
	return reply.err
}

func (c *Conn) authenticate(options Options) error {
	reply, err := c.exchange(keySASLHandshake, newRequest(keySASLHandshake))
	if err != nil {
		return err
	}
	if offered := reply.strings(); !slices.Contains(offered, options.Mechanism) {
		return fmt.Errorf("%w: the broker offers %v", MechanismUnsupported, offered)
	}
	var proof string
	if options.Mechanism == "PLAIN" {
		proof = "\x00" + options.Username + "\x00" + options.Password
	}
	request := newRequest(keySASLAuthenticate).str(options.Mechanism).u32(uint32(len(proof)))
	_, err = c.exchange(keySASLAuthenticate, append(request, proof...))
	return err
}

// exchange makes a request while nothing else reads the connection.
func (c *Conn) exchange(key uint16, request frame) (*fields, error) {
	if err := c.send(request); err != nil {
		return nil, err
	}
	return c.awaitReply(key)
}

func (c *Conn) awaitReply(key uint16) (*fields, error) {
	reply, err := c.await(key | replyBit)
	if err != nil {
		return nil, err
	}
	reply.u32()
	return reply, reply.status()
}

func (c *Conn) await(want uint16) (*fields, error) {
	for {
		key, size, err := c.readHead()
		if err != nil {
			return nil, err
		}
		if key != want && key != keyHeartbeat && key != keyClose {
			return nil, fmt.Errorf("the broker sent frame %#x instead of %#x", key, want)
		}
		if body, err := c.readBody(key, size); err != nil || key == want {
			return body, err
		}
	}
}
