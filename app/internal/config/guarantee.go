package config

import (
	"slices"

	"sluice/components/kafkaconf"
)

// The guarantees.
const (
	ExactlyOnce = "exactly-once"
	AtLeastOnce = "at-least-once"
	// EffectsOnce is that of a function whose output commits with the position.
	EffectsOnce = "at-least-once calls with exactly-once effects"
)

const useKafkaTxn = "use " + kafkaconf.PubSubType + " with " + kafkaconf.StateType

var transactionalTypes = map[string]string{"pubsub": kafkaconf.PubSubType, "state": kafkaconf.StateType}

// GuaranteeIf names the guarantee for a result of Plan.
func (p *Pipeline) GuaranteeIf(transactional bool) string {
	// A sender that gets no answer sends again.
	if !p.Source.KeepsLog() {
		return AtLeastOnce
	}
	return p.Sink.part().guarantee(transactional)
}

// checkGuarantee takes the type of each use's Component, by its key.
func (p *Pipeline) checkGuarantee(s section, types map[string]string) (transactional bool) {
	writers := slices.DeleteFunc(p.uses(), func(u use) bool { return u.borrowed })
	// The first pubsub sets the expectation, so it comes before the state store.
	if len(writers) > 1 {
		writers[0], writers[1] = writers[1], writers[0]
	}
	at := slices.IndexFunc(writers, func(u use) bool { return types[u.key] != transactionalTypes[u.category] })
	transactional = at < 0
	switch {
	case p.Guarantee == ExactlyOnce && p.GuaranteeIf(true) != ExactlyOnce:
		s.fail("guarantee", "exactly-once is not possible with an HTTP sender or a function, which may repeat a call; accept at-least-once")
	case transactional:
	case p.Guarantee == ExactlyOnce && p.GuaranteeIf(false) == AtLeastOnce:
		s.fail("guarantee", "exactly-once is not possible while %s.component is a %s; %s, or accept at-least-once", writers[at].key, types[writers[at].key], useKafkaTxn)
	case p.Guarantee == "" && at > 0 && s.known("guarantee"):
		outsider := writers[at]
		s.fail(outsider.key+".component", "a %s cannot join the transactions of %s, so records could repeat; use a %s, or set guarantee: at-least-once",
			types[outsider.key], kafkaconf.PubSubType, transactionalTypes[outsider.category])
	}
	return transactional
}
