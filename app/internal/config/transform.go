package config

// Transform holds exactly one step.
type Transform struct {
	Select []string `key:"select" doc:"Keeps only these fields."`
}

func (p *Pipeline) checkTransforms(section) {}
