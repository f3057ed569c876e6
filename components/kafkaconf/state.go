package kafkaconf

import (
	"math"
	"regexp"
	"time"
)

// State is the settings of a state.kafka-txn.
type State struct {
	Connection
	Topic                 string
	Partitions            int32 // used when the topic is created
	ReplicationFactor     int16 // likewise; -1 is the broker's default
	TransactionalIDPrefix string
	TransactionTimeout    time.Duration
	KeyPrefix             string // as written, for daprd to apply; "" means appid
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// ValidTopic reports whether Kafka allows a topic to have this name.
func ValidTopic(name string) bool {
	return len(name) <= 249 && topicName.MatchString(name) && name != "." && name != ".."
}

// TopicRule says what ValidTopic demands.
const TopicRule = "a topic name is 1 to 249 letters, digits, dots, underscores and hyphens"

func readState(r *reader) *State {
	s := &State{
		Connection:            readConnection(r),
		Topic:                 r.text("topic", "sluice-state"),
		Partitions:            int32(r.integer("partitions", 8, 1, 10_000)),
		ReplicationFactor:     int16(r.integer("replicationFactor", -1, -1, math.MaxInt16)),
		TransactionalIDPrefix: r.text("transactionalIDPrefix", "sluice."),
		TransactionTimeout:    r.duration("transactionTimeout", time.Second, 10*time.Second, 3*time.Second, 15*time.Minute),
		KeyPrefix:             r.text("keyPrefix", ""),
	}
	if !ValidTopic(s.Topic) {
		r.fail("topic", "is not valid: %s", TopicRule)
	}
	if s.ReplicationFactor == 0 {
		r.fail("replicationFactor", "must be at least 1, or -1 for the broker's default")
	}
	r.flag("actorStateStore", false) // daprd acts on it

	r.refuse("is not supported: daprd's encryption garbles the values of a transaction; encrypt the brokers' disks instead",
		"primaryEncryptionKey", "secondaryEncryptionKey")
	r.refuse("is not supported: daprd's outbox would publish outside the Kafka transaction",
		"outboxPublishPubsub", "outboxPublishTopic", "outboxPubsub", "outboxDiscardWhenMissingState")
	r.refuse("is not supported: values are stored as they are; remove it",
		append([]string{registryURL, "schemaCachingEnabled", "schemaLatestVersionCacheTTL", "useAvroJSON"}, registryKeys...)...)
	pubSubKeys := newReader(nil, nil, false)
	readPubSub(pubSubKeys)
	r.refuse("applies only to "+PubSubType+"; remove it", pubSubKeys.declared...)
	return s
}
