package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"sluice/components/kafkaconf"
)

// This file keeps a pipeline from reading what it writes, and from touching the state topic.

// Outlet is a place to which a pipeline passes on the records that it reads.
type Outlet struct {
	// Key names its section.
	Key, Component string
	// Topic may hold $source, which Routed says is not the name that was read.
	Topic  string
	Routed bool
}

// Outlets gives the sink's topic and the dead letter topic. A function decides by itself what it publishes.
func (p *Pipeline) Outlets() (outlets []Outlet) {
	if sink := p.Sink.PubSub; sink != nil {
		outlets = append(outlets, Outlet{sinkKey, sink.Component, sink.Topic, p.Routes()})
	}
	if dead := p.DeadLetter; dead != nil {
		component := dead.Component
		if component == "" && len(outlets) > 0 { // the default is yet to be filled in
			component = outlets[0].Component
		}
		outlets = append(outlets, Outlet{Key: deadLetterKey, Component: component, Topic: dead.Topic})
	}
	return outlets
}

// Topics gives those that are sure to be written, if the records come from sources of these names.
func (o Outlet) Topics(sources []string) (topics []string) {
	if !strings.Contains(o.Topic, "$source") {
		return []string{o.Topic}
	}
	for _, source := range sources {
		if !o.Routed {
			topics = append(topics, expandSource(o.Topic, source))
		}
	}
	return topics
}

// checkFeedback takes a test of whether a Component is known to be on the source's cluster.
func (p *Pipeline) checkFeedback(s section, besideSource func(component string) bool) {
	source := p.Source.Kafka
	reads, names := source.Matcher(), source.Topics
	if pattern, err := regexp.Compile(source.Pattern); err == nil && source.Pattern != "" {
		prefix, _ := pattern.LiteralPrefix()
		names = slices.DeleteFunc([]string{prefix + "x", prefix + "1", prefix}, func(name string) bool { return name == "" || !reads(name) })
	}
	for _, o := range p.Outlets() {
		sameName := o.Topic == "$source" && !o.Routed
		if o.Topic != "" && besideSource(o.Component) && (sameName || slices.ContainsFunc(o.Topics(names), reads)) {
			s.fail(o.Key+".topic", "is among the topics that the source reads, on the same cluster, so the pipeline would feed itself; choose another, or narrow the source")
		}
	}
}

// checkKafkaTopics makes the checks that need the Components' metadata.
func (r *Resources) checkKafkaTopics(p *Pipeline, mistakes *Mistakes) {
	s, source := section{p.origin, "spec", mistakes}, p.Source.Kafka
	var names []string
	p.eachSource(s, func(_, name string) { names = append(names, name) })
	for _, o := range p.Outlets() {
		for _, topic := range o.Topics(names) {
			if r.isStateTopic(o.Component, topic) {
				s.fail(o.Key+".topic", "belongs to a state store; publish to another")
			}
		}
	}
	if source == nil {
		return
	}
	p.checkFeedback(s, func(component string) bool {
		return component != source.Component && r.shareBroker(component, source.Component)
	})
	for i, topic := range source.Topics {
		if r.isStateTopic(source.Component, topic) {
			s.fail(index(kafkaSourceKey+".topics", i), "belongs to a state store, and each commit writes to it; remove it")
		}
	}
}

// checkOwnKafkaGroup keeps two pipelines from sharing out lanes as if one were a replica of the other.
func (r *Resources) checkOwnKafkaGroup(p *Pipeline, earlier []*Pipeline, mistakes *Mistakes) {
	source := p.Source.Kafka
	for _, other := range earlier {
		if its := other.Source.Kafka; source != nil && its != nil && source.Group != "" && its.Group == source.Group &&
			(its.Component == source.Component || r.shareBroker(its.Component, source.Component)) {
			section{p.origin, "spec", mistakes}.fail(kafkaSourceKey+".group", "is also that of pipeline %s, and each would run only some of its lanes; choose another, or leave it out", other.Name)
		}
	}
}

func (r *Resources) isStateTopic(component, topic string) bool {
	return slices.ContainsFunc(r.Components, func(c *Component) bool {
		name, known := c.literal("topic")
		return c.Type == kafkaconf.StateType && known && r.shareBroker(c.Name, component) && slices.Contains(StateTopics(name), topic)
	})
}

// StateTopics gives the topics of a state.kafka-txn whose metadata has this topic, which may be empty.
func StateTopics(topic string) []string {
	topic = cmp.Or(strings.TrimSpace(topic), "sluice-state")
	return []string{topic, topic + ".guard"}
}

func (r *Resources) shareBroker(a, b string) bool {
	brokers := func(name string) []string {
		c := r.Component(name)
		if c == nil {
			return nil
		}
		list, _ := c.literal("brokers")
		return strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ',' || r == ' ' })
	}
	theirs := brokers(b)
	return slices.ContainsFunc(brokers(a), func(broker string) bool { return slices.Contains(theirs, broker) })
}

// literal gives a metadata value, which is empty if absent, unless it has to be looked up.
func (c *Component) literal(key string) (value string, known bool) {
	for _, item := range c.resource.Spec.Metadata {
		if !strings.EqualFold(item.Name, key) {
			continue
		}
		if item.isReference() || item.Value.get("fileRef") != nil {
			return "", false
		}
		value, err := expandTemplates(metadataText(item.Value), c.appID)
		return value, err == nil
	}
	return "", true
}
