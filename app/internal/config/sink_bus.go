package config

const busKey = "sink.bus"

// Bus is the one-way client. It addresses messages as a function's output does.
type Bus FunctionOutput

// Output gives the same settings under their other name.
func (b *Bus) Output() *FunctionOutput { return (*FunctionOutput)(b) }

func (b *Bus) uses() []use {
	if b.Component == "" {
		return nil
	}
	return []use{{key: busKey, name: b.Component, category: "pubsub", create: b.CreateTopic}}
}

func (*Bus) guarantee(bool) string { return AtLeastOnce }

func (b *Bus) validate(s section) { b.Output().validate(s) }

func (b *Bus) link(s section, p *Pipeline) {
	b.Output().link(s, busKey, nil)
	if p.Source.part() != nil && p.Source.HTTP == nil {
		s.fail(busKey, "takes its messages from HTTP senders; use source.http, or else sink.pubsub")
	}
	for _, key := range []string{"transforms", deadLetterKey} {
		if s.given(key) {
			s.fail(key, "does not go with sink.bus, which writes a request as it is or refuses all of it; remove it")
		}
	}
}

func (*Bus) plan(s section, _ *Pipeline, transactional bool) {
	if !transactional {
		s.fail(busKey, "writes the messages of a request in one transaction; %s", useKafkaTxn)
	}
}
