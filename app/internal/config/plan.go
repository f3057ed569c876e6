package config

import (
	"strings"

	"sluice/components/kafkaconf"
)

// Plan works out whether effects and position share a transaction, and refuses settings that its components cannot honour.
// typeOf gives a component's type, such as pubsub.kafka, or "" if there is none of that name. err is Mistakes.
func (p *Pipeline) Plan(typeOf func(component string) string) (transactional bool, err error) {
	var mistakes Mistakes
	s := section{p.origin, "spec", &mistakes}
	types := map[string]string{} // by the key of the use
	for _, u := range p.uses() {
		key, itsType := u.key+".component", typeOf(u.name)
		switch {
		case itsType == "":
			s.fail(key, "%s names no Component that is loaded for this app; check its name, scopes and namespace", s.quote(key, u.name))
		case !strings.HasPrefix(itsType, u.category+"."):
			s.fail(key, "%s is a %s; name a %s.* Component", s.quote(key, u.name), itsType, u.category)
		case u.key == kafkaSourceKey && !IsKafkaPubSub(itsType):
			s.fail(key, "%s is a %s; name a %s or a pubsub.kafka", s.quote(key, u.name), itsType, kafkaconf.PubSubType)
		}
		types[u.key] = itsType
	}
	if len(mistakes) > 0 {
		return false, mistakes.err()
	}
	transactional = p.checkGuarantee(s, types)
	for _, u := range p.uses() {
		if u.topic != "" && IsKafkaPubSub(types[u.key]) {
			p.checkKafkaTopic(s, u)
		}
		if !transactional && u.create.Partitions+u.create.ReplicationFactor > 0 {
			s.fail(u.key+".createTopic", "Dapr's publish API cannot create topics; create it yourself and remove the numbers, or %s", useKafkaTxn)
		}
	}
	if sink := p.Sink.PubSub; sink != nil {
		sink.ToKafka = IsKafkaPubSub(types[sinkKey])
	}
	for _, part := range p.parts() {
		if planned, ok := part.(planner); ok {
			planned.plan(s, p, transactional)
		}
	}
	return transactional && len(mistakes) == 0, mistakes.err()
}

// IsKafkaPubSub reports whether a Component's type is pubsub.kafka-txn or Dapr's own pubsub.kafka.
func IsKafkaPubSub(componentType string) bool {
	return componentType == kafkaconf.PubSubType || componentType == "pubsub.kafka"
}

func (p *Pipeline) checkKafkaTopic(s section, u use) {
	const rule = "up to 249 ASCII letters, digits, '.', '_' and '-'"
	key := u.key + ".topic"
	if !kafkaconf.ValidTopic(expandSource(u.topic, "x")) {
		s.fail(key, "%s is not a Kafka topic name; use %s, and $source", s.quote(key, u.topic), rule)
		return
	}
	p.eachSource(s, func(sourceKey, name string) {
		if !kafkaconf.ValidTopic(expandSource(u.topic, name)) {
			s.fail(key, "is not a Kafka topic name when $source is %s; name the topic yourself, with %s", s.quote(sourceKey, name), rule)
		}
	})
}

// eachSource visits the known names that $source stands for.
func (p *Pipeline) eachSource(s section, visit func(key, name string)) {
	if source := p.Source.part(); source != nil {
		source.eachName(func(key, name string) {
			if s.known(key) {
				visit(key, name)
			}
		})
	}
}

func (p *Pipeline) checkDeadLetter(s section) {
	if p.DeadLetter == nil || p.Sink.PubSub == nil || !s.known(sinkKey+".topic") {
		return
	}
	good, bad := p.Sink.PubSub.Topic, p.DeadLetter.Topic
	clash := good == bad
	sinkTopics := map[string]bool{}
	p.eachSource(s, func(_, name string) { sinkTopics[expandSource(good, name)] = true })
	p.eachSource(s, func(_, name string) { clash = clash || sinkTopics[expandSource(bad, name)] })
	if clash {
		s.fail(deadLetterKey+".topic", "is also the sink's topic, where bad records would mix with good ones; choose another")
	}
}
