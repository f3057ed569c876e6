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
	"sync"
	"time"

	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/logs"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"

	"sluice/app/internal/pipeline"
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
	// producersPerSocket is under the client's limit of 254.
	producersPerSocket = 200
)

// Errors whose remedy depends on the caller's settings.
var (
	ErrNoStream = errors.New("the stream does not exist")
	ErrLogin    = errors.New("the broker refused the login")
)

var errSilent = errors.New("the broker does not answer")

// Target is a stream and how to reach it.
type Target struct {
	Address            string // host:port
	VHost              string
	Username, Password string
	TLS                *tls.Config // nil: off
	External           bool        // log in with the TLS certificate
	LoadBalancer       bool        // connect only to Address
	Stream             string
	Create             bool // create the stream if it is missing
}

// connection makes the client's calls, none of which can be cancelled, in goroutines that it can leave behind.
type connection struct {
	target Target
	// busy is held during each call, and guards the rest.
	busy        sync.Mutex
	address     *net.TCPAddr
	options     *stream.EnvironmentOptions
	environment *stream.Environment
}

var errNoLeader = fmt.Errorf("cannot reach the stream's leader within %s; use the address of the node that leads it", connectTimeout)

// call runs do. After an error, do may still be running.
func (c *connection) call(ctx context.Context, timeout time.Duration, late error, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, late)
	defer cancel()
	done := make(chan error, 1)
	c.busy.Lock()
	go func() {
		defer c.busy.Unlock()
		done <- do(ctx)
	}()
	select {
	case err := <-done:
		return explain(err, c.target)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func connect(ctx context.Context, target Target) (*connection, error) {
	c := &connection{target: target}
	err := c.call(ctx, connectTimeout, errNoLeader, func(ctx context.Context) (err error) {
		if c.address, err = reach(ctx, target.Address, target.TLS); err != nil {
			return err
		}
		c.options = clientOptions(target, c.address)
		if c.environment, err = stream.NewEnvironment(c.options); err != nil {
			return fmt.Errorf("%w; check that this is the stream port, and whether it speaks TLS", err)
		}
		return nil
	})
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// newProducer creates the stream first if the target says so.
func (c *connection) newProducer(ctx context.Context, name string, options *stream.ProducerOptions) (*stream.Producer, error) {
	var producer *stream.Producer
	err := c.call(ctx, connectTimeout, errNoLeader, func(ctx context.Context) (err error) {
		if c.target.Create {
			if exists, _ := c.environment.StreamExists(name); !exists { // creating needs more rights than writing
				if err := c.environment.DeclareStream(name, stream.NewStreamOptions()); err != nil {
					return fmt.Errorf("create the stream: %w", err)
				}
			}
		}
		host, _, _ := net.SplitHostPort(c.target.Address) // it has been dialled
		c.options.SetAddressResolver(stream.AddressResolver{Host: uriHost(c.address), Port: c.address.Port})
		if leader := c.otherLeader(ctx, name); leader != nil {
			host, c.options.AddressResolver = leader.Host, nil
		}
		if c.target.TLS != nil {
			c.options.SetTLSConfig(withServerName(c.target.TLS, host))
		}
		producer, err = c.environment.NewProducer(name, options.SetConfirmationTimeOut(confirmTimeout).SetClientProvidedName("sluice"))
		return err
	})
	if err != nil {
		return nil, err
	}
	return producer, nil
}

// partitions gives the streams of a super stream. If it is missing, it is made with that many, unless that is zero.
func (c *connection) partitions(ctx context.Context, superStream string, create int) ([]string, error) {
	var streams []string
	query := func() (err error) {
		if streams, err = c.environment.QueryPartitions(superStream); err == nil && len(streams) == 0 {
			return stream.StreamDoesNotExist
		}
		return err
	}
	err := c.call(ctx, connectTimeout, errSilent, func(context.Context) error {
		if err := query(); create == 0 || !errors.Is(err, stream.StreamDoesNotExist) {
			return err
		}
		if err := c.environment.DeclareSuperStream(superStream, stream.NewPartitionsOptions(create)); err != nil {
			return fmt.Errorf("create the super stream: %w", err)
		}
		if err := query(); err != nil || len(streams) < create {
			return errors.New("the super stream is not complete yet") // Another lane is creating it.
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return streams, nil
}

// otherLeader gives the advertised address of a replicated stream's leader, if that answers. In
// every other case, as with a broker in a container, the address that the user gave is the better one.
func (c *connection) otherLeader(ctx context.Context, name string) *stream.Broker {
	if c.target.LoadBalancer {
		return nil
	}
	metadata, err := c.environment.StreamMetaData(name)
	if err != nil || metadata.Leader == nil || len(metadata.Replicas) == 0 {
		return nil
	}
	if _, err := reach(ctx, net.JoinHostPort(metadata.Leader.Host, metadata.Leader.Port), c.target.TLS); err != nil {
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
		SetRPCTimeout(answerTimeout).SetWriteBuffer(socketBuffer).SetReadBuffer(socketBuffer).SetMaxProducersPerClient(producersPerSocket)
	if target.External {
		options.SetSaslConfiguration(stream.SaslConfigurationExternal)
	}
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
		return pipeline.Stop(ErrNoStream)
	case errors.Is(err, stream.AuthenticationFailure):
		return pipeline.Stop(fmt.Errorf("%w of user %q", ErrLogin, target.Username))
	case errors.Is(err, stream.AuthenticationFailureLoopbackError):
		return pipeline.Stop(fmt.Errorf("%w of user %q, who may connect only from the broker's own host", ErrLogin, target.Username))
	case errors.Is(err, stream.VirtualHostAccessFailure):
		return pipeline.Stop(fmt.Errorf("virtual host %q does not exist, or user %q has no access to it", target.VHost, target.Username))
	case errors.Is(err, stream.CodeAccessRefused):
		return pipeline.Stop(fmt.Errorf("user %q needs the permission write on the stream, and configure to create it", target.Username))
	}
	return err
}

// close does not wait long, because the client blocks on a frozen broker.
func (c *connection) close() {
	done := make(chan struct{})
	go func() {
		defer close(done)
		c.busy.Lock()
		defer c.busy.Unlock()
		if c.environment != nil {
			_ = c.environment.Close() // it always gives nil
		}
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
