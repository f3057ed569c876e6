// Package rabbitmq publishes to a RabbitMQ stream, with the official client.
package rabbitmq

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/logs"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"
)

const (
	dialTimeout = 5 * time.Second
	// connectTimeout bounds the client, which retries some steps for ever.
	connectTimeout = 20 * time.Second
	// answerTimeout is longer than the 3 s that the broker takes to refuse a login.
	answerTimeout  = 8 * time.Second
	confirmTimeout = 30 * time.Second
	closeTimeout   = time.Second
	socketBuffer   = 1 << 20
)

// Errors whose remedy depends on the caller's settings.
var (
	ErrNoStream = errors.New("the stream does not exist")
	ErrLogin    = errors.New("the broker refused the login")
)

// Target is a stream and how to reach it.
type Target struct {
	Address            string // host:port
	VHost              string
	Username, Password string
	TLS                *tls.Config // nil: off
	Stream             string
	Create             bool // create the stream if it is missing
}

type connection struct {
	environment *stream.Environment
	producer    *stream.Producer
}

// connect leaves the client's goroutine behind if ctx ends first, since it cannot be cancelled.
func connect(ctx context.Context, target Target) (*connection, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, connectTimeout, fmt.Errorf(
		"cannot reach the stream's leader within %s; use the address of the node that leads it", connectTimeout))
	defer cancel()

	c := &connection{}
	done := make(chan error, 1)
	go func() { done <- c.open(ctx, target) }()
	select {
	case err := <-done:
		if err != nil {
			c.close()
			return nil, explain(err, target)
		}
		return c, nil
	case <-ctx.Done():
		go func() { <-done; c.close() }()
		return nil, context.Cause(ctx)
	}
}

func (c *connection) open(ctx context.Context, target Target) error {
	address, err := reach(ctx, target.Address, target.TLS)
	if err != nil {
		return err
	}
	options := clientOptions(target, address)
	if c.environment, err = stream.NewEnvironment(options); err != nil {
		return fmt.Errorf("%w; check that this is the stream port, and whether it speaks TLS", err)
	}
	if target.Create {
		if exists, _ := c.environment.StreamExists(target.Stream); !exists { // creating needs more rights than writing
			if err := c.environment.DeclareStream(target.Stream, stream.NewStreamOptions()); err != nil {
				return fmt.Errorf("create the stream: %w", err)
			}
		}
	}

	if leader := c.otherLeader(ctx, target); leader == nil {
		options.SetAddressResolver(stream.AddressResolver{Host: uriHost(address), Port: address.Port})
	} else if target.TLS != nil {
		options.SetTLSConfig(withServerName(target.TLS, leader.Host))
	}
	c.producer, err = c.environment.NewProducer(target.Stream,
		stream.NewProducerOptions().SetBatchSize(1000).SetConfirmationTimeOut(confirmTimeout).SetClientProvidedName("sluice"))
	return err
}

// otherLeader gives the advertised address of a replicated stream's leader, if that answers. In
// every other case, as with a broker in a container, the address that the user gave is the better one.
func (c *connection) otherLeader(ctx context.Context, target Target) *stream.Broker {
	metadata, err := c.environment.StreamMetaData(target.Stream)
	if err != nil || metadata.Leader == nil || len(metadata.Replicas) == 0 {
		return nil
	}
	if _, err := reach(ctx, net.JoinHostPort(metadata.Leader.Host, metadata.Leader.Port), target.TLS); err != nil {
		return nil
	}
	return metadata.Leader
}

// reach finds an address that answers. The client itself dials without a timeout, and reports a
// refused certificate as silence.
func reach(ctx context.Context, address string, settings *tls.Config) (*net.TCPAddr, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; check the address, and that RabbitMQ runs with the plugin rabbitmq_stream", err)
	}
	defer socket.Close()
	if settings != nil {
		host, _, _ := net.SplitHostPort(address) // it has been dialled
		if err := tls.Client(socket, withServerName(settings, host)).HandshakeContext(ctx); err != nil {
			return nil, fmt.Errorf("TLS handshake: %w; check the CA certificate, and that this is the TLS port", err)
		}
	}
	return socket.RemoteAddr().(*net.TCPAddr), nil
}

// clientOptions escapes every part, because the client pastes them into a URI and parses that.
// It unescapes the virtual host twice.
func clientOptions(target Target, address *net.TCPAddr) *stream.EnvironmentOptions {
	options := stream.NewEnvironmentOptions().
		SetHost(uriHost(address)).SetPort(address.Port).
		SetUser(escape(target.Username)).SetPassword(escape(target.Password)).SetVHost(escape(escape(target.VHost))).
		SetRPCTimeout(answerTimeout).SetWriteBuffer(socketBuffer).SetReadBuffer(socketBuffer)
	if target.TLS != nil {
		host, _, _ := net.SplitHostPort(target.Address) // it has been dialled
		options.IsTLS(true).SetTLSConfig(withServerName(target.TLS, host))
	}
	return options
}

func escape(part string) string { return strings.ReplaceAll(url.QueryEscape(part), "+", "%20") }

func uriHost(address *net.TCPAddr) string {
	hostPort := strings.ReplaceAll(address.String(), "%", "%25")
	return hostPort[:strings.LastIndexByte(hostPort, ':')]
}

func withServerName(settings *tls.Config, host string) *tls.Config {
	settings = settings.Clone()
	if settings.ServerName == "" {
		settings.ServerName = host
	}
	return settings
}

func explain(err error, target Target) error {
	var badURI *url.Error
	switch {
	case errors.As(err, &badURI): // its text holds the password
		return errors.New("the broker advertises an address that is not valid")
	case errors.Is(err, stream.StreamDoesNotExist):
		return ErrNoStream
	case errors.Is(err, stream.AuthenticationFailure):
		return fmt.Errorf("%w of user %q", ErrLogin, target.Username)
	case errors.Is(err, stream.AuthenticationFailureLoopbackError):
		return fmt.Errorf("%w of user %q, who may connect only from the broker's own host", ErrLogin, target.Username)
	case errors.Is(err, stream.VirtualHostAccessFailure):
		return fmt.Errorf("virtual host %q does not exist, or user %q has no access to it", target.VHost, target.Username)
	case errors.Is(err, stream.CodeAccessRefused):
		return fmt.Errorf("user %q needs the permission write on the stream, and configure to create it", target.Username)
	}
	return err
}

// close does not wait long, because the client blocks on a frozen broker.
func (c *connection) close() {
	if c.environment == nil {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = c.environment.Close() // it always gives nil
	}()
	select {
	case <-done:
	case <-time.After(closeTimeout):
	}
}

// clientLog keeps the client's chatter out of the terminal. What matters comes back as an error.
type clientLog struct{}

func init() { logs.SetLogger(clientLog{}) }

func (clientLog) Debug(format string, args ...any) {
	if slog.Default().Enabled(context.Background(), slog.LevelDebug) {
		slog.Debug("stream client", "message", fmt.Sprintf(format, args...))
	}
}
func (l clientLog) Info(format string, args ...any)  { l.Debug(format, args...) }
func (l clientLog) Warn(format string, args ...any)  { l.Debug(format, args...) }
func (l clientLog) Error(format string, args ...any) { l.Debug(format, args...) }
