package config

import (
	"cmp"
	"slices"
	"strings"
)

const (
	// FormatRebus is the wire form of Rebus.Kafka.
	FormatRebus = "rebus"
	// RebusEventPrefix begins the name of each topic that Rebus publishes to.
	RebusEventPrefix = "---Topic---."
	rebusErrorQueue  = "error"
)

// ReadsRebus reports whether the source's records are Rebus messages.
func (p *Pipeline) ReadsRebus() bool {
	return p.Source.Kafka != nil && p.Source.Kafka.Format == FormatRebus
}

// IsQueue tells a topic that one endpoint reads from one that Rebus publishes to.
func IsQueue(topic string) bool { return !strings.HasPrefix(topic, RebusEventPrefix) }

// Queue gives the first listed topic that is one, or "".
func (k *Kafka) Queue() string {
	if at := slices.IndexFunc(k.Topics, IsQueue); at >= 0 {
		return k.Topics[at]
	}
	return ""
}

// linkRebus gives a function whose source or format is rebus the defaults of a Rebus endpoint.
func (f *Function) linkRebus(s section, p *Pipeline) {
	source := p.Source.Kafka
	if f.Format == FormatRebus {
		if f.Format = "cloudevents"; source != nil {
			source.Format = FormatRebus
		}
	} else if !p.ReadsRebus() {
		return
	}
	// Even a function that sends nothing passes deferred messages on.
	if f.Output == nil {
		f.Output = &FunctionOutput{EventTopic: "$type"}
	}
	f.Output.Format = cmp.Or(f.Output.Format, FormatRebus)
	if source != nil && p.DeadLetter == nil && !s.given("onBadRecord") && !source.Matcher()(rebusErrorQueue) {
		p.DeadLetter = &DeadLetter{Topic: rebusErrorQueue}
	}
}

// fullName takes the assembly off a .NET type's name. The arguments of a generic type keep theirs.
func fullName(eventType string) string {
	end := strings.LastIndexByte(eventType, ']') + 1
	rest, _, _ := strings.Cut(eventType[end:], ",")
	return eventType[:end] + rest
}

func checkOnlyForRebus(s section, format string, keys ...string) {
	for _, key := range keys {
		if format != FormatRebus && s.given(key) {
			s.fail(key, "is a setting of format: rebus; set that, or remove it")
		}
	}
}
