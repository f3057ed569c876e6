package config

// Output is a topic that a pipeline publishes to.
type Output struct {
	Setting   string // such as sink.pubsub
	Component string
	Topic     string // may hold $source
	Create    CreateTopic
}

// Outputs lists those that are known beforehand.
func (p *Pipeline) Outputs() (outputs []Output) {
	for _, u := range p.uses() {
		if u.topic != "" && !u.borrowed {
			outputs = append(outputs, Output{u.key, u.name, u.topic, u.create})
		}
	}
	return outputs
}
