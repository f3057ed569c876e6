package config

import (
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	streamPort    = 5552
	streamTLSPort = 5551
	maxStreamName = 255 // bytes; the limit of a queue name
)

// RabbitMQBroker says how to connect. After loading, Addresses is never empty, and Host and Port are its first entry.
type RabbitMQBroker struct {
	Host          string   `key:"host" default:"localhost" doc:"The broker's host name or IP address."`
	Port          int      `key:"port" range:"1..65535" doc:"The stream protocol's port; by default 5552, or 5551 with TLS."`
	Addresses     []string `key:"addresses" doc:"Several brokers as 'host:port', in place of 'host'. An entry without a port takes 'port'."`
	LoadBalancer  bool     `key:"loadBalancer" default:"false" doc:"Connect only to the addresses given here, never to the hosts that the brokers advertise."`
	VHost         string   `key:"vhost" default:"/" doc:"The virtual host."`
	Username      Secret   `key:"username" default:"guest" doc:"The user, for 'PLAIN'."`
	Password      Secret   `key:"password" default:"guest" doc:"The user's password."`
	SASLMechanism string   `key:"saslMechanism" enum:"PLAIN,EXTERNAL" default:"PLAIN" doc:"'EXTERNAL' logs in with the TLS client certificate."`
	TLS           *TLS     `key:"tls" enum:"true,false" default:"false" doc:"'true' trusts the system's certificate authorities."`
}

// RabbitMQ reads streams.
type RabbitMQ struct {
	RabbitMQBroker
	Streams      []string      `key:"streams" doc:"The streams to read. Give these, 'superStreams' or both."`
	SuperStreams []string      `key:"superStreams" doc:"The super streams to read."`
	Start        Start         `key:"start" is:"oneOf" enum:"first,last,next" default:"first" doc:"Where to begin while no position is stored."`
	Key          Key           `key:"key" is:"oneOf" enum:"none,messageId,correlationId" default:"none" doc:"What becomes the record's key."`
	Headers      string        `key:"headers" enum:"none,application,amqp,all" default:"application" doc:"Which of a message's properties become headers."`
	Mapping      string        `key:"mapping" enum:"sluice,connect" default:"sluice" doc:"'connect' gives keys and headers the forms of Kafka Connect's RabbitMQ source; see migrate-connect.md."`
	ValueFormat  *Format       `key:"valueFormat" enum:"json,connect-json,string,bytes,avro,json-schema,protobuf" doc:"How transforms and MongoDB read a body; by default as JSON."`
	Filter       *Filter       `key:"filter" doc:"Reads only messages with certain filter values."`
	Heartbeat    time.Duration `key:"heartbeat" range:"1s..1h" default:"10s" doc:"The heartbeat interval, in whole seconds."`
	ConsumerName string        `key:"consumerName" doc:"The single active consumer group; by default made from the app id and the pipeline's name."`
}

func (*RabbitMQ) uses() []use { return nil }

func (r *RabbitMQ) validate(s section) {
	r.validateBroker(s)
	r.validateStreams(s)
	if r.Heartbeat%time.Second != 0 {
		s.fail("heartbeat", "RabbitMQ counts heartbeats in whole seconds; write one like 10s")
	}
}

func (r *RabbitMQBroker) validateBroker(s section) {
	r.validateAddresses(s)
	hasCertificate := r.TLS != nil && (s.given("tls.clientCert") || s.given("tls.keyStore"))
	if r.SASLMechanism == "EXTERNAL" && !hasCertificate {
		s.fail("saslMechanism", "EXTERNAL logs in with a client certificate; set tls.clientCert and tls.clientKey, or tls.keyStore")
	}
}

func (r *RabbitMQBroker) validateAddresses(s section) {
	if r.Port == 0 {
		r.Port = streamPort
		if r.TLS != nil {
			r.Port = streamTLSPort
		}
	}
	port := strconv.Itoa(r.Port)
	if !s.given("addresses") {
		r.Host = strings.Trim(r.Host, "[]")
		if !isHost(r.Host) {
			s.fail("host", "not a host name or IP address; leave out any scheme, user and port, which have settings of their own")
		}
		r.Addresses = []string{net.JoinHostPort(r.Host, port)}
		return
	}
	if s.given("host") {
		s.failAnyway("host", "given together with addresses; keep one of the two")
	}
	if len(r.Addresses) == 0 {
		s.fail("addresses", "is empty; list at least one host:port")
	}
	for i, address := range r.Addresses {
		host, itsPort, err := net.SplitHostPort(address)
		if err != nil {
			host, itsPort = strings.Trim(address, "[]"), port
		}
		number, err := strconv.ParseUint(itsPort, 10, 16)
		if err != nil || number == 0 || !isHost(host) {
			s.fail(index("addresses", i), "not an address; write host:port, with no scheme or user")
		}
		r.Addresses[i] = net.JoinHostPort(host, itsPort)
		if i == 0 {
			r.Host, r.Port = host, int(number)
		}
	}
}

var hostName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

func isHost(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || hostName.MatchString(host)
}

func (r *RabbitMQ) validateStreams(s section) {
	if len(r.Streams)+len(r.SuperStreams) == 0 && s.known("superStreams") {
		s.fail("streams", "there is nothing to read; list streams, superStreams or both")
	}
	seen := map[string]bool{}
	r.eachStream(func(key, name string) {
		switch {
		case strings.ContainsAny(name, "{}") || strings.Contains(name, "||"):
			s.fail(key, "%s cannot name a state scope; use a stream without '{', '}' or '||' in its name", s.quote(key, name))
		case len(name) > maxStreamName:
			s.fail(key, "longer than RabbitMQ's limit of %d bytes; check the name", maxStreamName)
		case seen[name]:
			s.fail(key, "is listed twice; remove one")
		}
		seen[name] = true
	})
}

func (*RabbitMQ) keepsLog() bool { return true }

func (r *RabbitMQ) eachName(visit func(key, name string)) {
	r.eachStream(func(key, name string) { visit("source.rabbitmq."+key, name) })
}

// eachStream visits the streams and super streams, each with its key, such as streams[0].
func (r *RabbitMQ) eachStream(visit func(key, name string)) {
	for i, name := range r.Streams {
		visit(index("streams", i), name)
	}
	for i, name := range r.SuperStreams {
		visit(index("superStreams", i), name)
	}
}

// Start is first, last, next, {offset: N} or {time: RFC 3339}.
type Start struct {
	Kind   string    // first, last, next, offset, time
	Offset int64     `key:"offset" range:"0.." doc:"The first offset to read."`
	Time   time.Time `key:"time" doc:"Begin at the first chunk stored at or after this time."`
}

func (s *Start) setWord(word string) { s.Kind = word }

// Key is messageId, correlationId or {property: NAME}.
type Key struct {
	Kind     string // none, messageId, correlationId, property
	Property string `key:"property" doc:"The application property that holds the key."`
}

func (k *Key) setWord(word string) { k.Kind = word }

// Filter selects records by their stream filter value.
type Filter struct {
	Values          []string `key:"values" is:"required" doc:"The filter values to read."`
	MatchUnfiltered bool     `key:"matchUnfiltered" default:"false" doc:"Also read messages that have no filter value."`
	Property        string   `key:"property" doc:"The application property that holds a message's value; by default the annotation 'x-stream-filter-value' does."`
}
