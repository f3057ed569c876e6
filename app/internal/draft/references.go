package draft

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// Refer visits each setting that has one value, with the key that it came from. If visit gives a
// form, such as envRef, that reference to target takes the value's place.
func (d *Draft) Refer(visit func(name, key, value string) (form, target string)) {
	var walk func(Section)
	walk = func(s Section) {
		for pair := range slices.Chunk(s.node.Content, 2) {
			name, value := pair[0].Value, pair[1]
			if value.Kind == yaml.MappingNode {
				walk(s.In(name))
			}
			if value.Kind != yaml.ScalarNode {
				continue
			}
			if form, target := visit(name, d.Blame(s.pathOf(name)), value.Value); form != "" {
				*value = yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
				s.In(name).Set(form, target, "")
			}
		}
	}
	walk(d.Section)
}
