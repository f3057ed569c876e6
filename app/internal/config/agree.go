package config

import (
	"fmt"

	libyaml "go.yaml.in/yaml/v3"
)

// checkAgreement reads a document again with a port of libyaml, as daprd's parser is. The two parsers differ on
// such things as tabs, a leading '%' and spaces that end a block, and neither may change a password silently.
func (c *converter) checkAgreement(text string) {
	var root libyaml.Node
	if err := libyaml.Unmarshal([]byte(text), &root); err != nil {
		line := 1
		_, _ = fmt.Sscanf(err.Error(), "yaml: line %d:", &line) // the first line goes unnamed
		c.fail(line, "not valid YAML for daprd, here or just below; %s", syntaxRemedy)
		return
	}
	const ambiguous = "YAML parsers disagree on the value here or just above; write it on one line in double quotes, with \\t for a tab"
	rest := c.written
	eachWritten(&root, func(theirs *libyaml.Node) {
		if len(rest) == 0 || rest[0].text != theirs.Value || (rest[0].kind == scalarNode) != (theirs.Kind == libyaml.ScalarNode) {
			c.fail(theirs.Line, ambiguous)
			return
		}
		rest = rest[1:]
	})
	if len(rest) > 0 {
		c.fail(rest[0].line-c.offset, ambiguous)
	}
}

// eachWritten visits what converter.written holds: no nulls, merge keys or aliases.
func eachWritten(n *libyaml.Node, visit func(*libyaml.Node)) {
	if n.Kind != libyaml.DocumentNode && n.Kind != libyaml.AliasNode && n.ShortTag() != "!!null" {
		visit(n)
	}
	for i, child := range n.Content {
		if mergeKey := n.Kind == libyaml.MappingNode && i%2 == 0 && child.ShortTag() == "!!merge"; !mergeKey {
			eachWritten(child, visit)
		}
	}
}
