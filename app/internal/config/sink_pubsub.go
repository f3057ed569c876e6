package config

import (
	"cmp"
	"reflect"
	"regexp"
	"strings"

	"sluice/app/internal/format/cloudevent"
)

// PubSub publishes through a Dapr pubsub component.
type PubSub struct {
	Component   string      `key:"component" is:"required" doc:"The name of a pubsub Component."`
	Topic       string      `key:"topic" is:"required" doc:"The topic. '$source' stands for the stream, super stream or topic."`
	Format      string      `key:"format" enum:"cloudevents,cloudevents-binary,raw,rebus" doc:"A structured CloudEvent (the default), the body with the event's attributes as headers, the body alone (the default from Kafka), or a Rebus message (the default from a source that reads them)."`
	Gzip        bool        `key:"gzip" default:"false" doc:"With 'format: rebus', compress bodies of 1,024 bytes or more."`
	Partition   string      `key:"partition" enum:"key,source" doc:"Whether a record's key or its source partition picks the Kafka partition. 'source' needs exactly-once, and is the default from Kafka unless keys change or 'createTopic.partitions' is set."`
	CreateTopic CreateTopic `key:"createTopic" enum:"true,false" default:"true" doc:"Whether and how to create a missing topic."`
	KeyFormat   *Format     `key:"keyFormat" enum:"json,connect-json,string,bytes,avro,json-schema,protobuf" doc:"How to write keys; by default as they were read."`
	ValueFormat *Format     `key:"valueFormat" enum:"json,connect-json,string,bytes,avro,json-schema,protobuf" doc:"How to write values; by default as they were read."`
	Event       Event       `key:"event" doc:"Shapes the CloudEvents that sluice makes."`

	// ToKafka says that the Component's topics are Kafka's. Plan sets it.
	ToKafka bool
	// Verbatim says that records come from Kafka, or are mapped as Connect maps them, and are not made into events.
	Verbatim bool
	// Mirrors says that each topic written is a copy of one topic, with its keys and tombstones.
	Mirrors bool
}

func (p *PubSub) uses() []use {
	return []use{{key: sinkKey, name: p.Component, category: "pubsub", topic: p.Topic, create: p.CreateTopic}}
}

func (p *PubSub) target() (key, template string) { return sinkKey + ".topic", p.Topic }

func (*PubSub) guarantee(transactional bool) string {
	if transactional {
		return ExactlyOnce
	}
	return AtLeastOnce
}

func (p *PubSub) link(s section, pipeline *Pipeline) {
	from := pipeline.Source.Kafka
	if pipeline.ReadsRebus() {
		p.Format = cmp.Or(p.Format, FormatRebus)
	}
	checkOnlyForRebus(s, p.Format, sinkKey+".gzip")
	if from != nil {
		p.Format = cmp.Or(p.Format, "raw")
		p.Verbatim = p.Format == "raw"
		p.Mirrors = p.Verbatim && !p.changesKeys(pipeline) && !pipeline.Routes() && (len(from.Topics) == 1 || strings.Contains(p.Topic, "$source"))
	}
	if pipeline.MapsAsConnect() {
		p.Verbatim = p.Format == "raw"
	}
	p.Format, p.Partition = cmp.Or(p.Format, "cloudevents"), cmp.Or(p.Partition, "key")
	// An event's id is unique only within its stream.
	if streams := pipeline.Source.RabbitMQ; streams != nil && p.Format != "raw" && p.Event.Source != "" && (len(streams.Streams) > 1 || len(streams.SuperStreams) > 0) {
		s.fail(sinkKey+".event.source", "is the same for several streams, so two events could share source and id; leave it out, or give each stream a pipeline")
	}
}

// MapsAsConnect reports whether the records are those that Kafka Connect's RabbitMQ connector makes.
func (p *Pipeline) MapsAsConnect() bool {
	return p.Source.RabbitMQ != nil && p.Source.RabbitMQ.Mapping == "connect"
}

func (p *PubSub) changesKeys(pipeline *Pipeline) bool {
	read := pipeline.Source.Kafka.KeyFormat
	return pipeline.ChangesKeys() || p.KeyFormat != nil && !reflect.DeepEqual(p.KeyFormat, read)
}

func (p *PubSub) plan(s section, pipeline *Pipeline, transactional bool) {
	if pipeline.Source.Kafka != nil && transactional && !s.given(sinkKey+".partition") && !p.changesKeys(pipeline) && p.CreateTopic.Partitions == 0 {
		p.Partition = "source"
	}
	if !transactional && p.Partition == "source" {
		s.fail(sinkKey+".partition", "Dapr's publish API cannot count partitions; partition by key, or %s", useKafkaTxn)
	}
}

// CreateTopic is true, false or {partitions, replicationFactor}. Zero numbers mean the broker's defaults.
type CreateTopic struct {
	Disabled          bool
	Partitions        int `key:"partitions" range:"1..100000" doc:"By default the source topic's, else the broker's. Needs exactly-once."`
	ReplicationFactor int `key:"replicationFactor" range:"1..32767" doc:"By default the broker's. Needs exactly-once."`
}

func (c *CreateTopic) setWord(word string) { c.Disabled = word == "false" }

// Event shapes the CloudEvents that sluice makes.
type Event struct {
	Type             string `key:"type" doc:"The 'type' attribute; by default the source's own."`
	Source           string `key:"source" doc:"The 'source' attribute, a URI reference; by default the source's own."`
	HeaderExtensions bool   `key:"headerExtensions" default:"false" doc:"Also carry headers as extension attributes."`
}

// uriText is the alphabet of RFC 3986, which sdk-go does not enforce.
var uriText = regexp.MustCompile(`^([A-Za-z0-9._~:/?#\[\]@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})*$`)

func (e *Event) validate(s section) {
	if (cloudevent.Options{Type: e.Type}).Validate() != nil {
		s.fail("type", "blank or holds control characters; write one like com.shop.order")
	}
	if (cloudevent.Options{Source: e.Source}).Validate() != nil || !uriText.MatchString(e.Source) {
		s.fail("source", "not a URI reference; write one like /shop/orders or urn:shop:orders, with other characters percent-encoded")
	}
}
