package config

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/components/kafkaconf"
)

const kafkaSourceKey = "source.kafka"

// Kafka reads topics. Built in Go, its zero values mean the defaults.
type Kafka struct {
	Component      string        `key:"component" is:"required" doc:"The Kafka pubsub Component whose brokers, credentials and schema registry are used."`
	Topics         []string      `key:"topics" doc:"The topics to read. Give these or 'pattern'."`
	Pattern        string        `key:"pattern" doc:"A regular expression that the whole name of a topic must match. It never matches internal topics or the state topic."`
	Start          KafkaStart    `key:"start" is:"oneOf" enum:"first,next" default:"first" doc:"Where to begin in the partitions that exist when the pipeline first runs, unless 'group' has offsets for them."`
	Group          string        `key:"group" doc:"The consumer group in which replicas share lanes and positions show; by default made from the app id and the pipeline's name."`
	Lanes          int           `key:"lanes" range:"1..1024" default:"16" doc:"How many shares the partitions are cut into. It is stored when the pipeline first runs, and cannot change."`
	SessionTimeout time.Duration `key:"sessionTimeout" range:"1s..30m" default:"6s" doc:"How soon the lanes of a silent replica move. The broker's 'group.min.session.timeout.ms' is the least."`
	Format         string        `key:"format" enum:"rebus" doc:"Reads each record as a Rebus message, and makes an event of it."`
	KeyFormat      *Format       `key:"keyFormat" enum:"json,connect-json,string,bytes,avro,json-schema,protobuf" doc:"How transforms and MongoDB read a key."`
	ValueFormat    *Format       `key:"valueFormat" enum:"json,connect-json,string,bytes,avro,json-schema,protobuf" doc:"How transforms and MongoDB read a value; by default as JSON."`

	// Create holds the listed topics that are created if they are missing.
	Create map[string]CreateTopic
}

// KafkaStart is first, next, {time: RFC 3339} or {offsets: {TOPIC-N: OFFSET}}.
type KafkaStart struct {
	Kind    string           // first, next, time, offsets
	Time    time.Time        `key:"time" doc:"Begin at the first record whose timestamp is this or later."`
	Offsets map[string]int64 `key:"offsets" range:"0.." doc:"The first offset to read, by partition, as in 'orders-0: 40'. A partition that is left out begins at its first record."`
}

func (s *KafkaStart) setWord(word string) { s.Kind = word }

func (k *Kafka) uses() []use {
	return []use{{key: kafkaSourceKey, name: k.Component, category: "pubsub", borrowed: true}}
}

func (*Kafka) keepsLog() bool { return true }

func (k *Kafka) eachName(visit func(key, name string)) {
	for i, name := range k.Topics {
		visit(index(kafkaSourceKey+".topics", i), name)
	}
}

func (k *Kafka) validate(s section) {
	if s.given("pattern") && s.given("topics") {
		s.failAnyway("pattern", "given together with topics; keep one of the two")
	}
	if _, err := regexp.Compile(k.Pattern); err != nil {
		s.fail("pattern", `not a regular expression in Go's syntax; write one like orders\..*`)
	}
	for i, topic := range k.Topics {
		switch key := index("topics", i); {
		case !kafkaconf.ValidTopic(topic):
			s.fail(key, "%s is not valid: %s; list each topic by itself, or give a pattern", s.quote(key, topic), kafkaconf.TopicRule)
		case topic == "__consumer_offsets" || topic == "__transaction_state":
			s.fail(key, "is written by each commit, so reading it would never end; remove it")
		case slices.Index(k.Topics, topic) < i:
			s.fail(key, "is listed twice; remove one")
		}
	}
	reads := k.Matcher()
	for partition := range k.Start.Offsets {
		topic, _, ok := SplitPartition(partition)
		if !ok || !reads(topic) && s.known("pattern") && k.topicsKnown(s) {
			s.fail(join("start.offsets", partition), "is no partition of the topics that are read; write the topic, a hyphen and the number, as in orders-0")
		}
	}
}

func (k *Kafka) link(s section, p *Pipeline) {
	subscribes := p.Sink.Function != nil && len(p.Sink.Function.Subscribe) > 0
	if len(k.Topics) == 0 && k.Pattern == "" && !subscribes && s.known(kafkaSourceKey+".pattern") {
		s.fail(kafkaSourceKey+".topics", "there is nothing to read; list topics, or give a pattern")
	}
	p.checkFeedback(s, func(component string) bool { return component == k.Component })
}

func (k *Kafka) createIfMissing(topic string, how CreateTopic) {
	if k.Create == nil {
		k.Create = map[string]CreateTopic{}
	}
	if !how.Disabled {
		k.Create[topic] = how
	}
}

func (k *Kafka) topicsKnown(s section) bool {
	for i := range k.Topics {
		if !s.known(index("topics", i)) {
			return false
		}
	}
	return s.known("topics")
}

// Matcher tells whether a topic is listed or matches the pattern. A pattern passes over the names
// that Kafka and its schema registry use for themselves.
func (k *Kafka) Matcher() func(topic string) bool {
	pattern, err := regexp.Compile(`^(?:` + k.Pattern + `)$`)
	if k.Pattern == "" || err != nil {
		return func(topic string) bool { return slices.Contains(k.Topics, topic) }
	}
	return func(topic string) bool {
		internal := strings.HasPrefix(topic, "__") || topic == "_schemas"
		return !internal && pattern.MatchString(topic)
	}
}

// SplitPartition takes apart a name such as orders-0.
func SplitPartition(partition string) (topic string, number int32, ok bool) {
	at := strings.LastIndexByte(partition, '-')
	n, err := strconv.ParseInt(partition[at+1:], 10, 32)
	if at <= 0 || err != nil || strconv.FormatInt(n, 10) != partition[at+1:] {
		return "", 0, false
	}
	return partition[:at], int32(n), true
}
