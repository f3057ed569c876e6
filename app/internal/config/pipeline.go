// Package config reads a resources folder: Dapr Components and sluice Pipelines.
package config

import (
	"context"
	"time"
)

// Pipeline is a Pipeline resource with its defaults filled in.
type Pipeline struct {
	Name       string
	Source     Source
	Sink       Sink
	State      State
	DeadLetter *DeadLetter
	OnGap      string // stop, continue
	Guarantee  string // empty, exactly-once, at-least-once
}

// Source holds exactly one source.
type Source struct{ RabbitMQ *RabbitMQ }

// Sink holds exactly one sink.
type Sink struct{ PubSub *PubSub }

// State names the store of positions.
type State struct{ Component string }

// DeadLetter is where bad records go.
type DeadLetter struct {
	Component   string // defaults to the sink's
	Topic       string // may hold $source
	CreateTopic CreateTopic
}

// PubSub publishes through a Dapr pubsub component.
type PubSub struct {
	Component   string
	Topic       string // may hold $source
	Format      string // cloudevents, cloudevents-binary, raw
	Partition   string // key, source
	CreateTopic CreateTopic
	Event       Event
}

// CreateTopic is true, false or {partitions, replicationFactor}. Zero numbers mean the broker's defaults.
type CreateTopic struct {
	Disabled          bool
	Partitions        int
	ReplicationFactor int
}

// Event shapes the CloudEvents that sluice makes.
type Event struct {
	Type             string // empty: the source's default
	Source           string // empty: the source's default
	HeaderExtensions bool   // also carry headers as extension attributes
}

// RabbitMQ reads streams.
type RabbitMQ struct {
	Host          string
	Port          int
	Addresses     []string // host:port; after loading it is never empty: host and port give the one entry
	LoadBalancer  bool
	VHost         string
	Username      Secret
	Password      Secret
	SASLMechanism string // PLAIN, EXTERNAL
	TLS           *TLS   // nil: off
	Streams       []string
	SuperStreams  []string
	Start         Start
	Key           Key
	Headers       string // none, application, amqp, all
	Filter        *Filter
	Heartbeat     time.Duration // whole seconds, default 10s
	ConsumerName  string        // the single active consumer group; empty: made from app id and pipeline
}

// Start is first, last, next, {offset: N} or {time: RFC 3339}.
type Start struct {
	Kind   string // first, last, next, offset, time
	Offset int64
	Time   time.Time
}

// Key is messageId, correlationId or {property: NAME}.
type Key struct {
	Kind     string // none, messageId, correlationId, property
	Property string
}

// Filter selects records by their stream filter value.
type Filter struct {
	Values          []string
	MatchUnfiltered bool
	Property        string // the application property that holds the value; empty: annotation x-stream-filter-value
}

// TLS is true or these settings.
type TLS struct {
	CACert, ClientCert, ClientKey Secret // PEM text
	TrustStore, KeyStore          *KeyStore
	ServerName                    string
	SkipVerify                    bool
}

// KeyStore is a JKS or PKCS12 file.
type KeyStore struct {
	Path        string
	Type        string // JKS, PKCS12
	Password    Secret
	KeyPassword Secret // JKS only; unset: Password
}

// Secret is a value that is looked up at each use, so that a rotated one is picked up.
type Secret struct {
	lookup func(context.Context) (string, error)
}

// Literal makes a Secret of a fixed value.
func Literal(value string) Secret {
	return Secret{func(context.Context) (string, error) { return value, nil }}
}

// IsSet reports whether the setting was given or has a default.
func (s Secret) IsSet() bool { return s.lookup != nil }

// Reveal gives the current value, or "" if the Secret is not set.
func (s Secret) Reveal(ctx context.Context) (string, error) {
	if s.lookup == nil {
		return "", nil
	}
	return s.lookup(ctx)
}
