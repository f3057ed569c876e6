package kafkaconf

import (
	"math"
	"regexp"
	"time"

	"github.com/dapr/kit/retry"
	"github.com/twmb/franz-go/pkg/kgo"
)

// consumerID is filled in by daprd with the app id.
const consumerID = "consumerID"

// PubSub is the settings of a pubsub.kafka-txn.
type PubSub struct {
	Connection
	Compression     kgo.CompressionCodec
	MaxMessageBytes int            // 0: the topic's own limit
	ProducerRetries int            // -1: until the caller's deadline
	EscapeHeaders   bool           // URL-escape the key and header values on delivery
	ExcludeHeaders  *regexp.Regexp // nil: none
	Consumer        Consumer

	// The topic rules that daprd enforces, in its own syntax.
	AllowedTopics, ProtectedTopics, PublishingScopes, SubscriptionScopes string
}

// Consumer is the settings of a component's subscriptions.
type Consumer struct {
	Group             string
	FromOldest        bool // where a partition with no committed offset starts
	Balancer          kgo.GroupBalancer
	HeartbeatInterval time.Duration
	SessionTimeout    time.Duration
	FetchMinBytes     int32
	FetchBytes        int32 // for one partition
	BufferedMessages  int   // for one partition

	RetryEnabled  bool          // deliver a message again if its handler fails
	BackOff       retry.Config  // between those deliveries
	RetryInterval time.Duration // after a failure to read from Kafka
}

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

func readPubSub(r *reader) *PubSub {
	p := &PubSub{
		Connection:      readConnection(r),
		Compression:     codecs[r.choice("compression", "none", "none", "gzip", "snappy", "lz4", "zstd")],
		MaxMessageBytes: r.integer("maxMessageBytes", 0, 512, 64<<20),
		ProducerRetries: r.integer("producerRetryMax", -1, 0, math.MaxInt32),
		EscapeHeaders:   r.flag("escapeHeaders", false),
		Consumer:        readConsumer(r),

		AllowedTopics:      readTopicRule(r, "allowedTopics"),
		ProtectedTopics:    readTopicRule(r, "protectedTopics"),
		PublishingScopes:   readTopicRule(r, "publishingScopes"),
		SubscriptionScopes: readTopicRule(r, "subscriptionScopes"),
	}
	if pattern := r.text("excludeHeaderMetaRegex", ""); pattern != "" {
		var err error
		if p.ExcludeHeaders, err = regexp.Compile(pattern); err != nil {
			r.fail("excludeHeaderMetaRegex", "must be a regular expression in Go's syntax")
		}
	}
	if r.choice("producerRequiredAcks", "all", "all", "local", "none") != "all" {
		r.fail("producerRequiredAcks", "must be all: idempotent and transactional writes need every in-sync replica")
	}
	readRegistry(r) // only to judge its keys: the registry serves Pipelines, through ParseRegistry
	if r.flag("useAvroJSON", false) {
		r.fail("useAvroJSON", "must be false: it concerns valueSchemaType, which only pubsub.kafka has")
	}
	return p
}

// readTopicRule insists on the letter case, because daprd would skip the rule and so allow every topic.
func readTopicRule(r *reader, key string) string {
	switch e := r.ask(key); {
	case e.key != "" && e.key != key:
		r.fail(key, "must be spelled %s, or daprd does not enforce it", key)
	case e.path != "":
		r.fail(key, "cannot come from a fileRef, as daprd reads it itself")
	}
	return r.text(key, "")
}

func readConsumer(r *reader) Consumer {
	c := Consumer{
		Group:             r.text("consumerGroup", r.text(consumerID, "")),
		FromOldest:        r.choice("initialOffset", "newest", "newest", "oldest") == "oldest",
		HeartbeatInterval: r.duration("heartbeatInterval", time.Second, 3*time.Second, time.Millisecond, time.Hour),
		SessionTimeout:    r.duration("sessionTimeout", time.Second, 10*time.Second, 100*time.Millisecond, time.Hour),
		FetchMinBytes:     int32(r.integer("consumerFetchMin", 1, 1, 16<<20)),
		FetchBytes:        int32(r.integer("consumerFetchDefault", 1<<20, 1, 64<<20)),
		BufferedMessages:  r.integer("channelBufferSize", 256, 0, 1<<20),
		RetryEnabled:      r.flag("consumeRetryEnabled", true),
		RetryInterval:     r.duration("consumeRetryInterval", time.Millisecond, 100*time.Millisecond, time.Millisecond, time.Hour),
		BackOff:           readBackOff(r),
	}
	if c.HeartbeatInterval >= c.SessionTimeout && !r.ask("heartbeatInterval").unknown && !r.ask("sessionTimeout").unknown {
		r.fail("heartbeatInterval", "must be shorter than sessionTimeout")
	}
	switch r.choice("consumerGroupRebalanceStrategy", "range", "range", "sticky", "roundrobin") {
	case "sticky":
		c.Balancer = kgo.StickyBalancer()
	case "roundrobin":
		c.Balancer = kgo.RoundRobinBalancer()
	default:
		c.Balancer = kgo.RangeBalancer()
	}
	return c
}

func readBackOff(r *reader) retry.Config {
	const year = 365 * 24 * time.Hour
	b := retry.DefaultConfig()
	if r.choice("backOffPolicy", "constant", "constant", "exponential") == "exponential" {
		b.Policy = retry.PolicyExponential
	}
	b.Duration = r.duration("backOffDuration", time.Millisecond, b.Duration, 0, year)
	b.InitialInterval = r.duration("backOffInitialInterval", time.Millisecond, b.InitialInterval, 0, year)
	b.MaxInterval = r.duration("backOffMaxInterval", time.Millisecond, b.MaxInterval, 0, year)
	b.MaxElapsedTime = r.duration("backOffMaxElapsedTime", time.Millisecond, 0, 0, year) // no message is given up unasked
	b.RandomizationFactor = r.number("backOffRandomizationFactor", b.RandomizationFactor, 0, 1)
	b.Multiplier = r.number("backOffMultiplier", b.Multiplier, 1, 1000)
	b.MaxRetries = int64(r.integer("backOffMaxRetries", -1, -1, math.MaxInt32))
	return b
}
