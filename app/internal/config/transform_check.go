package config

func (p *Pipeline) checkTransforms(section) {}
