package config

// part is the settings of a source or a sink. In the methods of a part, s is the section spec.
type part interface {
	uses() []use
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

func (s *Source) part() part {
	switch {
	case s.RabbitMQ != nil:
		return s.RabbitMQ
	case s.Kafka != nil:
		return s.Kafka
	case s.HTTP != nil:
		return s.HTTP
	}
	return nil
}

func (s *Sink) part() sinkPart {
	switch {
	case s.PubSub != nil:
		return s.PubSub
	case s.MongoDB != nil:
		return s.MongoDB
	case s.Function != nil:
		return s.Function
	case s.Bus != nil:
		return s.Bus
	case s.RabbitMQ != nil:
		return s.RabbitMQ
	}
	return nil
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
