package config

import "reflect"

// part is the settings of a source or a sink. In the methods of a part, s is the section spec.
type part interface {
	uses() []use
}

type sourcePart interface {
	part
	// keepsLog says that a record can be read again, at its offset.
	keepsLog() bool
	// eachName visits the listed names that $source stands for, each with its key under spec.
	eachName(visit func(key, name string))
}

type sinkPart interface {
	part
	// guarantee is what the sink gives when the source can replay its records.
	guarantee(transactional bool) string
}

// linker is a part with rules or defaults that depend on the rest of its Pipeline.
type linker interface{ link(s section, p *Pipeline) }

// planner is a part with rules that depend on the Pipeline's Components.
type planner interface {
	plan(s section, p *Pipeline, transactional bool)
}

// routable is a sink whose destination is a setting that may hold $source.
type routable interface{ target() (key, template string) }

// use is a place where a Pipeline names a Component.
type use struct {
	key      string // of the section, under spec
	name     string
	category string // pubsub or state
	// borrowed says that only the Component's settings are used, and nothing is sent through it.
	borrowed bool
	topic    string // empty unless it is known beforehand
	create   CreateTopic
}

const (
	sinkKey       = "sink.pubsub"
	stateKey      = "state"
	deadLetterKey = "deadLetter"
)

// chosen gives the field that is set in a Source or Sink, and its key.
func chosen[Part part](holder any) (kind string, settings Part) {
	for field, value := range reflect.ValueOf(holder).Elem().Fields() {
		if !value.IsNil() {
			return field.Tag.Get("key"), value.Interface().(Part)
		}
	}
	return "", settings
}

func (s *Source) part() sourcePart {
	_, settings := chosen[sourcePart](s)
	return settings
}

func (s *Sink) part() sinkPart {
	_, settings := chosen[sinkPart](s)
	return settings
}

// Kind is the source's key, such as kafka.
func (s *Source) Kind() string {
	kind, _ := chosen[sourcePart](s)
	return kind
}

// Kind is the sink's key, such as mongodb.
func (s *Sink) Kind() string {
	kind, _ := chosen[sinkPart](s)
	return kind
}

// KeepsLog reports whether records can be read again. If not, their senders wait for an answer.
func (s *Source) KeepsLog() bool { return s.part() == nil || s.part().keepsLog() }

// Names gives the listed streams, super streams or topics that $source stands for.
func (s *Source) Names() (names []string) {
	s.part().eachName(func(_, name string) { names = append(names, name) })
	return names
}

// Target gives the key and the value of the setting that names the sink's destination, if it has one.
func (s *Sink) Target() (key, template string) {
	if sink, ok := s.part().(routable); ok {
		return sink.target()
	}
	return "", ""
}

// parts gives the source and the sink, or fewer while the Pipeline has mistakes.
func (p *Pipeline) parts() (parts []part) {
	if source := p.Source.part(); source != nil {
		parts = append(parts, source)
	}
	if sink := p.Sink.part(); sink != nil {
		parts = append(parts, sink)
	}
	return parts
}

func (p *Pipeline) uses() []use {
	uses := []use{{key: stateKey, name: p.State.Component, category: "state"}}
	for _, part := range p.parts() {
		uses = append(uses, part.uses()...)
	}
	if dead := p.DeadLetter; dead != nil && dead.Component != "" {
		uses = append(uses, use{key: deadLetterKey, name: dead.Component, category: "pubsub", topic: dead.Topic, create: dead.CreateTopic})
	}
	return uses
}

// Components names the components that the pipeline writes through.
func (p *Pipeline) Components() (names []string) {
	for _, u := range p.uses() {
		if !u.borrowed {
			names = append(names, u.name)
		}
	}
	return names
}
