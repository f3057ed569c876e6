package config

import (
	"regexp"
	"strings"
)

// use is a place where a Pipeline names a Component.
type use struct {
	key      string // of the section, under spec
	name     string
	category string // pubsub or state
	topic    string
	create   CreateTopic
}

const (
	sinkKey       = "sink.pubsub"
	stateKey      = "state"
	deadLetterKey = "deadLetter"
)

func (p *Pipeline) uses() []use {
	uses := []use{{key: stateKey, name: p.State.Component, category: "state"}}
	if sink := p.Sink.PubSub; sink != nil {
		uses = append(uses, use{sinkKey, sink.Component, "pubsub", sink.Topic, sink.CreateTopic})
	}
	if dead := p.DeadLetter; dead != nil {
		uses = append(uses, use{deadLetterKey, dead.Component, "pubsub", dead.Topic, dead.CreateTopic})
	}
	return uses
}

// Plan works out the pipeline's guarantee, and refuses settings that its components cannot honour.
// typeOf gives a component's type, such as pubsub.kafka, or "" if there is none of that name. err is Mistakes.
func (p *Pipeline) Plan(typeOf func(component string) string) (exactlyOnce bool, err error) {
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
		}
		types[u.key] = itsType
	}
	if len(mistakes) > 0 {
		return false, mistakes.err()
	}
	exactlyOnce = p.checkGuarantee(s, types)
	for _, u := range p.uses() {
		if strings.HasPrefix(types[u.key], "pubsub.kafka") {
			p.checkKafkaTopic(s, u)
		}
		if !exactlyOnce && u.create.Partitions+u.create.ReplicationFactor > 0 {
			s.fail(u.key+".createTopic", "Dapr's publish API cannot create topics; create it yourself and remove the numbers, or %s", useKafkaTxn)
		}
	}
	if sink := p.Sink.PubSub; !exactlyOnce && sink != nil && sink.Partition == "source" {
		s.fail(sinkKey+".partition", "Dapr's publish API cannot count partitions; partition by key, or %s", useKafkaTxn)
	}
	return exactlyOnce && len(mistakes) == 0, mistakes.err()
}

const useKafkaTxn = "use " + PubSubKafkaTxn + " with " + StateKafkaTxn

func (p *Pipeline) checkGuarantee(s section, types map[string]string) (exactlyOnce bool) {
	outsider, want := "", PubSubKafkaTxn // the first use that cannot join the transaction
	switch {
	case types[sinkKey] != PubSubKafkaTxn:
		outsider = sinkKey
	case types[stateKey] != StateKafkaTxn:
		outsider, want = stateKey, StateKafkaTxn
	case p.DeadLetter != nil && types[deadLetterKey] != PubSubKafkaTxn:
		outsider = deadLetterKey
	default:
		return true
	}
	switch {
	case p.Guarantee == "exactly-once":
		s.fail("guarantee", "exactly-once is not possible while %s.component is a %s; %s, or accept at-least-once", outsider, types[outsider], useKafkaTxn)
	case p.Guarantee == "" && outsider != sinkKey && s.known("guarantee"):
		s.fail(outsider+".component", "a %s cannot join the transactions of %s, so records could repeat; use a %s, or set guarantee: at-least-once",
			types[outsider], PubSubKafkaTxn, want)
	}
	return false
}

var kafkaTopic = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

func isKafkaTopic(name string) bool {
	return kafkaTopic.MatchString(name) && name != "." && name != ".."
}

func (p *Pipeline) checkKafkaTopic(s section, u use) {
	const rule = "up to 249 ASCII letters, digits, '.', '_' and '-'"
	key := u.key + ".topic"
	if !isKafkaTopic(expandSource(u.topic, "x")) {
		s.fail(key, "%s is not a Kafka topic name; use %s, and $source", s.quote(key, u.topic), rule)
		return
	}
	p.eachSource(s, func(sourceKey, name string) {
		if !isKafkaTopic(expandSource(u.topic, name)) {
			s.fail(key, "is not a Kafka topic name when $source is %s; name the topic yourself, with %s", s.quote(sourceKey, name), rule)
		}
	})
}

// eachSource visits the known names that $source stands for.
func (p *Pipeline) eachSource(s section, visit func(key, name string)) {
	if p.Source.RabbitMQ == nil {
		return
	}
	p.Source.RabbitMQ.eachStream(func(key, name string) {
		if key = "source.rabbitmq." + key; s.known(key) {
			visit(key, name)
		}
	})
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
