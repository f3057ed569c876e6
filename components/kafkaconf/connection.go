package kafkaconf

import (
	"context"
	"crypto/tls"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
)

const (
	// metadataMinAge is how soon a client looks again for a leader that moved.
	metadataMinAge = 250 * time.Millisecond
	// retryTimeout is franz-go's own limit on the retries of one request.
	retryTimeout = 30 * time.Second
)

// Connection is how to reach a Kafka cluster and log in. Both component types take its keys.
type Connection struct {
	Brokers  []string
	ClientID string

	dialer          net.Dialer
	requestTimeout  time.Duration
	metadataTimeout time.Duration
	metadataMaxAge  time.Duration
	tls             *tlsSettings   // nil for plain text
	login           sasl.Mechanism // nil without SASL
}

// Options gives the client options for the connection. Options appended to them take precedence.
func (c *Connection) Options() []kgo.Opt {
	opts := []kgo.Opt{
		kgo.SeedBrokers(c.Brokers...),
		kgo.ClientID(c.ClientID),
		kgo.Dialer(c.dial),
		kgo.RequestTimeoutOverhead(c.requestTimeout),
		kgo.MetadataMaxAge(c.metadataMaxAge),
		kgo.MetadataMinAge(metadataMinAge),
		kgo.DisableClientMetrics(), // else Close waits for a last push to the broker
	}
	if c.metadataTimeout > 0 {
		opts = append(opts, kgo.RetryTimeoutFn(func(key int16) time.Duration {
			if kmsg.Key(key) == kmsg.Metadata {
				return c.metadataTimeout
			}
			return retryTimeout
		}))
	}
	if c.login != nil {
		opts = append(opts, kgo.SASL(c.login))
	}
	return opts
}

func (c *Connection) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if c.tls == nil {
		return c.dialer.DialContext(ctx, network, address)
	}
	config, err := c.tls.load()
	if err != nil {
		return nil, err
	}
	return (&tls.Dialer{NetDialer: &c.dialer, Config: config}).DialContext(ctx, network, address)
}

func readConnection(r *reader) Connection {
	c := Connection{
		Brokers:  readBrokers(r),
		ClientID: r.text("clientID", "sluice"),
		dialer: net.Dialer{
			Timeout:   r.duration("dialTimeout", time.Second, 10*time.Second, time.Millisecond, time.Hour),
			KeepAlive: r.duration("clientConnectionKeepAliveInterval", time.Second, 0, 0, 24*time.Hour),
		},
		requestTimeout:  readRequestTimeout(r),
		metadataTimeout: r.duration("metadataTimeout", time.Second, 0, 0, time.Hour),
		metadataMaxAge:  r.duration("clientConnectionTopicMetadataRefreshInterval", time.Second, 5*time.Minute, time.Second, time.Hour),
	}
	if len(c.ClientID) > 256 {
		r.fail("clientID", "is longer than 256 bytes")
	}
	authType := readAuthType(r)
	c.tls = readTLS(r, authType)
	c.login = readLogin(r, authType)

	r.refuse("is not supported: protocol versions are negotiated with each broker; remove it", "version")
	r.refuse("is not supported: "+noAWS,
		"region", "awsRegion", "accessKey", "awsAccessKey", "secretKey", "awsSecretKey", "sessionToken", "awsSessionToken",
		"assumeRoleArn", "awsIamRoleArn", "sessionName", "awsStsSessionName", "trustAnchorArn", "trustProfileArn")
	return c
}

func readBrokers(r *reader) []string {
	r.require("give host:port, with commas between several", "brokers")
	brokers := r.list("brokers", "")
	if len(brokers) == 0 && r.text("brokers", "") != "" {
		r.fail("brokers", "names no broker; give host:port, with commas between several")
	}
	for i, broker := range brokers {
		host, port, err := net.SplitHostPort(broker)
		if n, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || n == 0 || host == "" || strings.ContainsAny(host, `/@"`) {
			r.fail("brokers", "address %d must be host:port, with no scheme; put commas between several", i+1)
		}
	}
	return brokers
}

func readRequestTimeout(r *reader) time.Duration {
	read := r.duration("readTimeout", time.Second, 0, 100*time.Millisecond, 15*time.Minute)
	write := r.duration("writeTimeout", time.Second, 0, 100*time.Millisecond, 15*time.Minute)
	switch {
	case read == 0 && write == 0:
		return 10 * time.Second
	case read != 0 && write != 0 && read != write:
		r.fail("writeTimeout", "must equal readTimeout, as one limit covers both directions")
	}
	return max(read, write)
}
