package config

import (
	"regexp"

	"sluice/app/internal/format/cloudevent"
)

// PubSub publishes through a Dapr pubsub component.
type PubSub struct {
	Component   string      `key:"component" is:"required" doc:"The name of a pubsub Component."`
	Topic       string      `key:"topic" is:"required" doc:"The topic. '$source' stands for the stream or super stream."`
	Format      string      `key:"format" enum:"cloudevents,cloudevents-binary,raw" default:"cloudevents" doc:"A structured CloudEvent, the body with the event's attributes as headers, or the body alone."`
	Partition   string      `key:"partition" enum:"key,source" default:"key" doc:"Whether a record's key or its source partition picks the Kafka partition. 'source' needs exactly-once."`
	CreateTopic CreateTopic `key:"createTopic" enum:"true,false" default:"true" doc:"Whether and how to create a missing topic."`
	KeyFormat   *Format     `key:"keyFormat" enum:"json,connect-json,string,bytes,avro,json-schema,protobuf" doc:"How to write keys; by default as they were read."`
	ValueFormat *Format     `key:"valueFormat" enum:"json,connect-json,string,bytes,avro,json-schema,protobuf" doc:"How to write values; by default as they were read."`
	Event       Event       `key:"event" doc:"Shapes the CloudEvents that sluice makes."`
}

func (p *PubSub) uses() []use {
	return []use{{key: sinkKey, name: p.Component, category: "pubsub", topic: p.Topic, create: p.CreateTopic}}
}

func (*PubSub) guarantee(transactional bool) string {
	if transactional {
		return ExactlyOnce
	}
	return AtLeastOnce
}

func (p *PubSub) plan(s section, _ *Pipeline, transactional bool) {
	if !transactional && p.Partition == "source" {
		s.fail(sinkKey+".partition", "Dapr's publish API cannot count partitions; partition by key, or %s", useKafkaTxn)
	}
}

// CreateTopic is true, false or {partitions, replicationFactor}. Zero numbers mean the broker's defaults.
type CreateTopic struct {
	Disabled          bool
	Partitions        int `key:"partitions" range:"1..100000" doc:"By default the broker's. Needs exactly-once."`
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
