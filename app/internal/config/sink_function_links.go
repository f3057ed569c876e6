package config

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sluice/components/kafkaconf"
)

// This file has the rules of a function's output and saga, and those that depend on the rest of its Pipeline.

func (o *FunctionOutput) validate(s section) {
	checkTopic(s, "topic", o.Topic)
	checkTopic(s, "replyTo", o.ReplyTo)
	checkTopic(s, "eventTopic", o.TopicOf("x"))
	for _, eventType := range slices.Sorted(maps.Keys(o.EventTopics)) {
		checkTopic(s, join("eventTopics", printable(eventType)), o.EventTopics[eventType])
	}
	for _, eventType := range slices.Sorted(maps.Keys(o.Routes)) {
		key := join("routes", printable(eventType))
		checkTypePattern(s, key, eventType)
		if checkTopic(s, key, o.Routes[eventType]); o.Routes[eventType] == "" {
			s.fail(key, "is empty; name a topic")
		}
	}
}

func checkTopic(s section, key, topic string) {
	if topic != "" && !kafkaconf.ValidTopic(topic) {
		s.fail(key, "is not valid: %s", kafkaconf.TopicRule)
	}
}

var correlation = regexp.MustCompile(`^(data(\.[^.]+)*|header\..+|[a-z0-9]+)$`)

func (g *Saga) validate(s section) {
	checkTopic(s, "topic", g.Topic)
	types := slices.Sorted(maps.Keys(g.Correlate))
	for _, eventType := range types {
		key := join("correlate", printable(eventType))
		if checkTypePattern(s, key, eventType); !correlation.MatchString(g.Correlate[eventType]) {
			s.fail(key, "names no place in an event; write data.FIELD, header.NAME, key, or an attribute in lower case")
		}
	}
	for i, opener := range g.StartedBy {
		key := index("startedBy", i)
		checkTypePattern(s, key, opener)
		if s.known("correlate") && !slices.ContainsFunc(types, func(other string) bool { return covers(other, opener) || covers(opener, other) }) {
			s.fail(key, "is not in correlate; add it there")
		}
	}
}

func covers(pattern, eventType string) bool {
	prefix, isPrefix := strings.CutSuffix(pattern, "*")
	return pattern == eventType || isPrefix && strings.HasPrefix(eventType, prefix)
}

func (f *Function) link(s section, p *Pipeline) {
	f.linkRebus(s, p)
	if f.Saga != nil {
		f.linkSaga(s, p)
	}
	if f.Output != nil {
		f.Output.link(s, outputKey, p.Source.Kafka)
	}
	if len(f.Redeliver) > 0 && !p.Source.KeepsLog() && f.Saga == nil {
		s.fail(functionKey+".redeliver", "an HTTP source has no partition that would keep the event when this replica is gone; publish to a topic, and call the function from there")
	}
	for i, eventType := range f.Subscribe {
		switch key, topic, source := index(functionKey+".subscribe", i), f.Output.TopicOf(eventType), p.Source.Kafka; {
		case source == nil || s.given(kafkaSourceKey+".pattern"):
			s.fail(key, "needs source.kafka with a list of topics")
		case strings.Contains(eventType, "*") || !kafkaconf.ValidTopic(topic):
			s.fail(key, "is not one type of up to 249 characters; list each, or use source.kafka.pattern")
		case !slices.Contains(source.Topics, topic):
			source.Topics = append(source.Topics, topic)
			if f.Output == nil {
				source.createIfMissing(topic, CreateTopic{})
			} else {
				source.createIfMissing(topic, f.Output.CreateTopic)
			}
		}
	}
}

func (f *Function) linkSaga(s section, p *Pipeline) {
	if f.Saga.OnMissing == "" {
		if f.Saga.OnMissing = "ignore"; p.DeadLetter != nil {
			f.Saga.OnMissing = "fail"
		}
	}
	if f.Output == nil {
		s.fail(outputKey, "is missing, and a saga's messages pass through a topic; add output: {component: NAME}")
	}
}

func (o *FunctionOutput) link(s section, at string, source *Kafka) {
	o.Format = cmp.Or(o.Format, "cloudevents")
	checkOnlyForRebus(s, o.Format, at+".topicNames", at+".gzip")
	key := at + ".component"
	switch {
	case s.given(key):
	case source == nil:
		s.fail(key, "is missing; name a pubsub Component")
	default:
		// A mistake in the name is reported once, where it was written.
		o.Component, s.unknown[join(s.path, key)] = source.Component, true
	}
	if o.ReplyTo == "" && source != nil {
		o.ReplyTo = source.Queue()
	}
}

func (f *Function) plan(s section, _ *Pipeline, transactional bool) {
	for _, key := range []string{sagaKey, functionKey + ".redeliver"} {
		if !transactional && s.given(key) {
			s.fail(key, "stores state in one transaction with the position; %s", useKafkaTxn)
		}
	}
}
