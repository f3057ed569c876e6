package config

// Output is a topic that a pipeline publishes to, a function's too, and how it is created.
type Output struct {
	Outlet
	Create CreateTopic
}

// Outputs lists those that are known beforehand.
func (p *Pipeline) Outputs() (outputs []Output) {
	for _, u := range p.uses() {
		if u.topic != "" && !u.borrowed {
			outputs = append(outputs, Output{Outlet{u.key, u.name, u.topic, p.Routes() && u.key != deadLetterKey}, u.create})
		}
	}
	return outputs
}
