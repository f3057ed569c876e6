package config

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// RabbitMQSink publishes to a stream or a super stream.
type RabbitMQSink struct {
	RabbitMQBroker
	Stream       string       `key:"stream" doc:"The stream. '$source' stands for the source's stream, super stream or topic. Give this or 'superStream'."`
	SuperStream  string       `key:"superStream" doc:"The super stream, whose partition a record's key picks. It may hold '$source'."`
	CreateStream CreateStream `key:"createStream" enum:"true,false" default:"true" doc:"Whether and how to create a missing stream or super stream."`
	Key          Key          `key:"key" is:"oneOf" enum:"none,messageId,correlationId" default:"messageId" doc:"Where a message holds the record's key."`
	KeyFormat    *Format      `key:"keyFormat" enum:"json,connect-json,string,bytes,avro,json-schema,protobuf" doc:"How to write keys; by default as they were read."`
	ValueFormat  *Format      `key:"valueFormat" enum:"json,connect-json,string,bytes,avro,json-schema,protobuf" doc:"How to write values; by default as they were read."`
}

// CreateStream is true, false or these settings.
type CreateStream struct {
	Disabled   bool
	Partitions int `key:"partitions" range:"1..1000" default:"3" doc:"The partitions of a super stream."`
}

func (c *CreateStream) setWord(word string) { c.Disabled = word == "false" }

func (*RabbitMQSink) uses() []use { return nil }

// guarantee needs the lane's state to tell a replay, which the broker must drop, from a rewind.
func (*RabbitMQSink) guarantee(transactional bool) string {
	if transactional {
		return ExactlyOnce
	}
	return AtLeastOnce
}

// TargetFor gives the stream or super stream of the records from a stream, super stream or topic.
func (r *RabbitMQSink) TargetFor(source string) string {
	return expandSource(cmp.Or(r.Stream, r.SuperStream), source)
}

func (r *RabbitMQSink) targetKey() string {
	if r.SuperStream != "" {
		return "superStream"
	}
	return "stream"
}

func (r *RabbitMQSink) target() (key, template string) {
	return "sink.rabbitmq." + r.targetKey(), cmp.Or(r.SuperStream, r.Stream)
}

func (r *RabbitMQSink) validate(s section) {
	r.validateBroker(s)
	switch stream, super := s.given("stream"), s.given("superStream"); {
	case stream && super:
		s.failAnyway("superStream", "given together with stream; keep one of the two")
	case !stream && !super && s.known("superStream"):
		s.fail("stream", "is missing; name a stream or a superStream")
	case stream && s.given("createStream.partitions"):
		s.failAnyway("createStream.partitions", "a stream has no partitions; remove this, or name a superStream")
	case len(r.TargetFor("")) > maxStreamName:
		s.fail(r.targetKey(), "longer than RabbitMQ's limit of %d bytes; check the name", maxStreamName)
	}
}

func (r *RabbitMQSink) link(s section, p *Pipeline) {
	source := p.Source.RabbitMQ
	if source == nil || !sameBroker(s, &source.RabbitMQBroker, &r.RabbitMQBroker) {
		return
	}
	read := slices.Concat(source.Streams, source.SuperStreams)
	for _, from := range read {
		to := r.TargetFor(from)
		feeds := func(name string) bool {
			return name == to || r.SuperStream != "" && isPartitionOf(name, to) || slices.Contains(source.SuperStreams, name) && isPartitionOf(to, name)
		}
		if to != "" && slices.ContainsFunc(read, feeds) {
			s.fail("sink.rabbitmq."+r.targetKey(), "the pipeline reads this stream too, and would copy its own messages for ever; name another stream, virtual host or broker")
			return
		}
	}
}

// isPartitionOf goes by the names that RabbitMQ's tools give to numbered partitions.
func isPartitionOf(stream, superStream string) bool {
	number, found := strings.CutPrefix(stream, superStream+"-")
	return found && number != "" && strings.Trim(number, "0123456789") == ""
}

func sameBroker(s section, source, sink *RabbitMQBroker) bool {
	for _, key := range []string{"host", "port", "addresses", "vhost"} {
		if !s.known("source.rabbitmq."+key) || !s.known("sink.rabbitmq."+key) {
			return false
		}
	}
	return source.VHost == sink.VHost && slices.ContainsFunc(source.Addresses, func(one string) bool {
		return slices.ContainsFunc(sink.Addresses, func(other string) bool { return plainAddress(one) == plainAddress(other) })
	})
}

// plainAddress spells an address in one way.
func plainAddress(address string) string {
	host, port, _ := net.SplitHostPort(strings.ToLower(address)) // validateBroker has joined it
	if ip, err := netip.ParseAddr(host); err == nil && ip.IsLoopback() {
		host = "localhost"
	}
	return net.JoinHostPort(strings.TrimSuffix(host, "."), port)
}
