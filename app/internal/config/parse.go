package config

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	// A port of libyaml, as daprd's parser is, so that both read the same values from a file.
	"go.yaml.in/yaml/v3"
)

const (
	maxDepth        = 32
	maxKeySize      = 512
	maxExpandedSize = 256 << 10

	tooDeep = "nested more than %d levels deep; flatten it"
)

// converter turns the syntax tree of one document into nodes.
type converter struct {
	file     string
	offset   int // the lines of the file before the document
	anchored map[*yaml.Node]*node
	mistakes *Mistakes
	broken   bool // the document cannot be understood
}

// parseDocument gives no node for an empty document, nor, with ok false, for a broken one.
func parseDocument(file string, p piece, mistakes *Mistakes) (root *node, ok bool) {
	c := &converter{file: file, offset: p.line - 1, anchored: map[*yaml.Node]*node{}, mistakes: mistakes}
	if at := badCharacter(p.text); at >= 0 {
		c.fail(1+strings.Count(p.text[:at], "\n"), "holds a control character or bytes that are not UTF-8; save the file as UTF-8")
	} else if len(p.text) > maxDocumentSize {
		c.fail(1, tooLarge, maxDocumentSize>>10)
	} else if body := c.parse(p.text); body != nil {
		root = c.convert(body, "", 0)
	}
	if c.broken || root == nil || root.kind == nullNode {
		return nil, !c.broken
	}
	return root, true
}

// fail gives up on the document. Only the first cause is worth reading.
func (c *converter) fail(line int, format string, args ...any) {
	if !c.broken {
		c.mistakes.add(c.file, c.offset+line, "", format, args...)
	}
	c.broken = true
}

var (
	syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	// countsFromZero matches the messages of the parser proper, as against its scanner's.
	countsFromZero = regexp.MustCompile(`^did not find expected (key|node|<|'[-,])`)
	// directives matches a text of only such lines as %YAML 1.2, which the split has cut off from their document.
	directives = regexp.MustCompile(`\A(\s*#.*\n)*\s*%YAML .*\n(\s*#.*\n)*\s*\z`)
)

func (c *converter) parse(text string) *yaml.Node {
	decoder := yaml.NewDecoder(strings.NewReader(directives.ReplaceAllString(text, "")))
	var document, second yaml.Node
	err := decoder.Decode(&document)
	if err == nil {
		if err = decoder.Decode(&second); err == nil {
			c.fail(second.Line, "a second document begins here; put a line of --- before it")
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		c.failSyntax(text, err)
	}
	if c.broken || len(document.Content) == 0 {
		return nil
	}
	return document.Content[0]
}

func (c *converter) failSyntax(text string, err error) {
	parts := syntaxError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	if countsFromZero.MatchString(parts[2]) {
		line++
	}
	if strings.HasPrefix(parts[2], "exceeded max depth") {
		c.fail(max(line, 1), tooDeep, maxDepth)
	}
	// This is the one message that quotes the file, and the name may be most of a password.
	if name, found := strings.CutPrefix(parts[2], "unknown anchor '"); found {
		before, _, _ := strings.Cut(text, "*"+strings.TrimSuffix(name, "' referenced"))
		c.fail(1+strings.Count(before, "\n"), "an alias has no anchor earlier in its document; add one, or quote a value that begins with '*'")
		return
	}
	remedy := "indent with spaces, and quote a value that holds ': ' or ' #' or begins with a symbol"
	if before, _, found := strings.Cut(text, "\u00a0"); found {
		remedy = fmt.Sprintf("replace the no-break space on line %d with a plain one", c.offset+1+strings.Count(before, "\n"))
	}
	c.fail(max(line, 1), "not valid YAML near here (%s); %s", parts[2], remedy)
}

func (c *converter) convert(from *yaml.Node, path string, depth int) *node {
	if depth > maxDepth {
		c.fail(from.Line, tooDeep, maxDepth)
	}
	if from.Style&yaml.TaggedStyle != 0 && from.Tag != "!!str" {
		c.fail(from.Line, "tags other than !!str are not supported; quote a value that begins with '!'")
	}
	n := &node{line: c.offset + from.Line, size: 1}
	switch {
	case c.broken:
		return n
	case from.Kind == yaml.AliasNode:
		if anchored := c.anchored[from.Alias]; anchored != nil {
			return anchored
		}
		c.fail(from.Line, "an alias stands inside its own anchor; remove it")
	case from.Kind == yaml.MappingNode:
		c.convertMap(n, from, path, depth+1)
	case from.Kind == yaml.SequenceNode:
		n.kind, n.depth = listNode, 1
		for i, item := range from.Content {
			n.items = append(n.items, c.convert(item, index(path, i), depth+1))
			n.account(n.items[i])
		}
	case from.ShortTag() != "!!null":
		n.kind, n.text, n.plain = scalarNode, from.Value, from.Style == 0
		n.size += len(n.text)
	case from.Anchor != "":
		c.fail(from.Line, "an anchor has no value; quote a value that begins with '&'")
	}
	if n.depth > maxDepth {
		c.fail(from.Line, tooDeep, maxDepth)
	} else if n.size > maxExpandedSize {
		c.fail(from.Line, "aliases expand the document beyond %d KiB; use fewer", maxExpandedSize>>10)
	}
	if from.Anchor != "" {
		c.anchored[from] = n
	}
	return n
}

func (c *converter) convertMap(n *node, from *yaml.Node, path string, depth int) {
	n.kind, n.depth = mapNode, 1
	lines := map[string]int{}
	var merged []entry
	for pair := range slices.Chunk(from.Content, 2) {
		if pair[0].ShortTag() == "!!merge" {
			for _, e := range c.merge(n, c.convert(pair[1], path, depth), pair[0].Line) {
				n.lateMerge = n.lateMerge || lines[e.key.text] > 0
				merged = append(merged, e)
			}
			continue
		}
		key := c.convert(pair[0], path, depth)
		if key.kind != scalarNode {
			c.fail(pair[0].Line, "a key is not text; quote it")
		} else if len(key.text) > maxKeySize {
			c.fail(pair[0].Line, "a key is longer than %d bytes; shorten it", maxKeySize)
		}
		itsPath := join(path, printable(key.text))
		value := c.convert(pair[1], itsPath, depth)
		if c.broken {
			return
		}
		if first, twice := lines[key.text]; twice {
			c.mistakes.add(c.file, key.line, itsPath, "%s", alsoAt(first))
			continue
		}
		lines[key.text] = key.line
		n.entries = append(n.entries, entry{key: key, value: value, stray: from.Style&yaml.FlowStyle != 0 && value.kind == nullNode})
		n.account(key)
		n.account(value)
	}
	for _, e := range merged {
		if _, given := lines[e.key.text]; !given {
			lines[e.key.text] = e.key.line
			n.entries = append(n.entries, e)
		}
	}
}

// merge gives the entries that a merge key brings, the stronger first.
func (c *converter) merge(into, value *node, line int) (entries []entry) {
	sources := []*node{value}
	if value.kind == listNode {
		sources = value.items
	}
	if into.account(value); into.size > maxExpandedSize {
		return nil // convert reports it
	}
	for _, source := range sources {
		if source.kind != mapNode {
			c.fail(line, "the merge key << takes maps; give it an alias of one")
		}
		entries = append(entries, source.entries...)
	}
	return entries
}

func alsoAt(line int) string { return fmt.Sprintf("is also given on line %d; keep one", line) }
