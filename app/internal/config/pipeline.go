// Package config reads a resources folder: Dapr Components and sluice Pipelines.
//
// A setting is declared once, as a struct field with tags (see setting). Parsing, validation and
// the tables of docs/configuration.md all follow from those.
package config

import (
	"regexp"
	"strings"

	"sluice/app/internal/format/cloudevent"
)

// Pipeline is a Pipeline resource with its defaults filled in.
type Pipeline struct {
	Name       string
	Source     Source      `key:"source" is:"required,oneOf" doc:"Where records come from."`
	Sink       Sink        `key:"sink" is:"required,oneOf" doc:"Where records go."`
	State      State       `key:"state" is:"required" doc:"Where positions are stored."`
	DeadLetter *DeadLetter `key:"deadLetter" doc:"Gets the original bytes of a bad record. Without it, a bad record stops its partition."`
	OnGap      string      `key:"onGap" enum:"stop,continue" default:"stop" doc:"What to do when the source no longer holds the stored position."`
	Guarantee  string      `key:"guarantee" enum:"exactly-once,at-least-once" doc:"The least that you accept; see [Guarantee](#guarantee)."`

	origin origin
}

func (p *Pipeline) validate(s section) {
	if p.DeadLetter != nil && p.Sink.PubSub != nil && !s.given("deadLetter.component") {
		p.DeadLetter.Component = p.Sink.PubSub.Component
		// A mistake in the name is reported once, at the sink.
		s.unknown[join(s.path, "deadLetter.component")] = true
	}
	p.checkDeadLetter(s)
}

// Source holds exactly one source.
type Source struct {
	RabbitMQ *RabbitMQ `key:"rabbitmq" doc:"Reads RabbitMQ streams."`
}

// Sink holds exactly one sink.
type Sink struct {
	PubSub *PubSub `key:"pubsub" doc:"Publishes through a Dapr pubsub Component."`
}

// State names the store of positions.
type State struct {
	Component string `key:"component" is:"required" doc:"The name of a state Component."`
}

// DeadLetter is where bad records go.
type DeadLetter struct {
	Component   string      `key:"component" doc:"The name of a pubsub Component; by default the sink's."`
	Topic       string      `key:"topic" is:"required" doc:"The topic, which must differ from the sink's. '$source' stands for the stream or super stream."`
	CreateTopic CreateTopic `key:"createTopic" enum:"true,false" default:"true" doc:"Whether and how to create a missing topic."`
}

// PubSub publishes through a Dapr pubsub component.
type PubSub struct {
	Component   string      `key:"component" is:"required" doc:"The name of a pubsub Component."`
	Topic       string      `key:"topic" is:"required" doc:"The topic. '$source' stands for the stream or super stream."`
	Format      string      `key:"format" enum:"cloudevents,cloudevents-binary,raw" default:"cloudevents" doc:"A structured CloudEvent, the body with the event's attributes as headers, or the body alone."`
	Partition   string      `key:"partition" enum:"key,source" default:"key" doc:"Whether a record's key or its source partition picks the Kafka partition. 'source' needs exactly-once."`
	CreateTopic CreateTopic `key:"createTopic" enum:"true,false" default:"true" doc:"Whether and how to create a missing topic."`
	Event       Event       `key:"event" doc:"Shapes the CloudEvents that sluice makes."`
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

// pipelineResource is a whole Pipeline document.
type pipelineResource struct {
	APIVersion string     `key:"apiVersion" is:"required,literal" enum:"sluice/v1" doc:"The version of this schema."`
	Kind       string     `key:"kind" is:"required,literal" enum:"Pipeline" doc:"daprd skips this kind."`
	Metadata   objectMeta `key:"metadata" is:"required,literal" doc:"Names the pipeline."`
	Auth       auth       `key:"auth" is:"literal" doc:"Says where secrets come from."`
	Spec       Pipeline   `key:"spec" is:"required" doc:"What the pipeline does."`
}

type objectMeta struct {
	Name        string            `key:"name" is:"required" doc:"Letters, digits, '.', '_' and '-'. Positions are stored under it, so a renamed pipeline starts anew."`
	Namespace   string            `key:"namespace" doc:"If both this and the environment variable 'NAMESPACE' are set, the resource counts only when they are equal."`
	Labels      map[string]string `key:"labels" doc:"For your own tools."`
	Annotations map[string]string `key:"annotations" doc:"For your own tools."`
}

type auth struct {
	SecretStore string `key:"secretStore" doc:"The secret store of each 'secretKeyRef'; see [References](#references)."`
}

var pipelineName = regexp.MustCompile(`^[A-Za-z0-9._-]*$`)

func (r *pipelineResource) validate(s section) {
	r.Spec.Name = r.Metadata.Name
	if !pipelineName.MatchString(r.Metadata.Name) {
		s.fail("metadata.name", "%q cannot name a state scope; use only letters, digits, '.', '_' and '-'", r.Metadata.Name)
	}
}

// expandSource gives the topic that a template stands for when records come from source.
func expandSource(topic, source string) string { return strings.ReplaceAll(topic, "$source", source) }
