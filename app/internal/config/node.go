package config

type nodeKind int

const (
	nullNode nodeKind = iota
	scalarNode
	listNode
	mapNode
)

// node is a YAML value with its aliases and merge keys applied. A scalar keeps its text, whatever it looks like.
type node struct {
	kind    nodeKind
	line    int
	text    string
	plain   bool // a scalar without quotes or tag
	items   []*node
	entries []entry
	// lateMerge marks a map in which a merge key follows a key that it also gives.
	lateMerge bool
	// With aliases expanded: the levels of nesting, and the bytes of text plus one for each value.
	depth, size int
}

type entry struct {
	key, value *node
	// stray marks a key without a value in braces. It is likely part of a value, so it may be secret.
	stray bool
}

// get gives the value of a map's key, or nil. n may be nil.
func (n *node) get(key string) *node {
	if n == nil {
		return nil
	}
	for _, e := range n.entries {
		if e.key.text == key {
			return e.value
		}
	}
	return nil
}

// scalar gives the text of a scalar, and "" for anything else. n may be nil.
func (n *node) scalar() string {
	if n == nil {
		return ""
	}
	return n.text
}

func (n *node) account(child *node) {
	n.depth = max(n.depth, child.depth+1)
	n.size += child.size
}
