package config

// Components names the components that the pipeline uses.
func (p *Pipeline) Components() []string {
	var names []string
	for _, u := range p.uses() {
		names = append(names, u.name)
	}
	return names
}

// GuaranteeName is what users call the result of Plan.
func GuaranteeName(exactlyOnce bool) string {
	if exactlyOnce {
		return "exactly-once"
	}
	return "at-least-once"
}
