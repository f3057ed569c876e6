package config

import (
	"fmt"
	"io"
)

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

// print writes the value without its layout.
func (n *node) print(w io.Writer) {
	fmt.Fprintf(w, "%d %q %d %d;", n.kind, n.text, len(n.items), len(n.entries))
	for _, item := range n.items {
		item.print(w)
	}
	for _, e := range n.entries {
		e.key.print(w)
		e.value.print(w)
	}
}

func (n *node) account(child *node) {
	n.depth = max(n.depth, child.depth+1)
	n.size += child.size
}
