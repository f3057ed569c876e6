// Package config reads a resources folder: Dapr Components and sluice Pipelines.
//
// A setting is declared once, as a struct field with tags (see setting). Parsing, validation and
// the tables of docs/reference.md all follow from those.
package config

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// Pipeline is a Pipeline resource with its defaults filled in.
type Pipeline struct {
	Name           string
	Source         Source        `key:"source" is:"required,oneOf" doc:"Where records come from."`
	Transforms     []Transform   `key:"transforms" doc:"What is done to each record, in order."`
	Sink           Sink          `key:"sink" is:"required,oneOf" doc:"Where records go."`
	State          State         `key:"state" is:"required" doc:"Where positions are stored."`
	DeadLetter     *DeadLetter   `key:"deadLetter" doc:"Gets the original bytes of a bad record. Without it, a bad record stops its partition."`
	OnBadRecord    string        `key:"onBadRecord" enum:"stop,skip" default:"stop" doc:"What a bad record does when there is no 'deadLetter'. 'skip' logs it and loses it."`
	OnGap          string        `key:"onGap" enum:"stop,continue" default:"stop" doc:"What to do when the source no longer holds the stored position."`
	Guarantee      string        `key:"guarantee" enum:"exactly-once,at-least-once" doc:"The least that you accept; see [Guarantee](#guarantee)."`
	CommitPeriod   time.Duration `key:"commitPeriod" range:"1ms..1m" default:"3ms" doc:"How long a partition without a backlog gathers records between commits."`
	PartitionRetry time.Duration `key:"partitionRetry" range:"1s..24h" default:"1m" doc:"How soon a stopped partition of a Kafka topic is tried again."`

	// Digest is the same for two Pipelines only if they were written alike.
	Digest string
	origin origin
}

func (p *Pipeline) validate(s section) {
	for _, part := range p.parts() {
		if linked, ok := part.(linker); ok {
			linked.link(s, p)
		}
	}
	p.checkTransforms(s)
	if p.DeadLetter != nil && !s.given("deadLetter.component") {
		p.defaultDeadLetterComponent(s)
	}
	p.checkDeadLetter(s)
}

func (p *Pipeline) defaultDeadLetterComponent(s section) {
	const key = "deadLetter.component"
	for _, part := range slices.Backward(p.parts()) {
		for _, u := range part.uses() {
			if u.category == "pubsub" {
				// A mistake in the name is reported once, where it was written.
				p.DeadLetter.Component, s.unknown[join(s.path, key)] = u.name, true
				return
			}
		}
	}
	if len(p.parts()) == 2 {
		s.fail(key, "is missing, and neither source nor sink names a pubsub Component; add it")
	}
	s.unknown[join(s.path, key)] = true
}

// Source holds exactly one source.
type Source struct {
	RabbitMQ *RabbitMQ `key:"rabbitmq" doc:"Reads RabbitMQ streams."`
	Kafka    *Kafka    `key:"kafka" doc:"Reads Kafka topics."`
	HTTP     *HTTP     `key:"http" doc:"Takes CloudEvents over HTTP."`
}

// Sink holds exactly one sink.
type Sink struct {
	PubSub   *PubSub       `key:"pubsub" doc:"Publishes through a Dapr pubsub Component."`
	MongoDB  *MongoDB      `key:"mongodb" doc:"Writes documents to MongoDB."`
	Function *Function     `key:"function" doc:"Calls an HTTP, Knative or Dapr function."`
	Bus      *Bus          `key:"bus" doc:"The one-way client: sends, publishes or defers what HTTP senders ask for, all or none."`
	RabbitMQ *RabbitMQSink `key:"rabbitmq" doc:"Publishes to a RabbitMQ stream."`
}

// State names the store of positions.
type State struct {
	Component string `key:"component" is:"required" doc:"The name of a state Component."`
}

// DeadLetter is where bad records go.
type DeadLetter struct {
	Component      string      `key:"component" doc:"The name of a pubsub Component; by default the sink's, else the source's."`
	Topic          string      `key:"topic" is:"required" doc:"The topic, which must differ from the sink's. '$source' stands for the stream, super stream or topic."`
	CreateTopic    CreateTopic `key:"createTopic" enum:"true,false" default:"true" doc:"Whether and how to create a missing topic."`
	ConnectHeaders bool        `key:"connectHeaders" default:"false" doc:"Also give a dead letter Kafka Connect's '__connect.errors.*' headers."`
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
