package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

const (
	maxDepth        = 32
	maxKeySize      = 512
	maxExpandedSize = 256 << 10
)

// converter turns the syntax tree of one document into nodes.
type converter struct {
	file     string
	offset   int // the lines of the file before the document
	anchors  map[string]*node
	written  []*node // the scalars, lists and maps, in order
	mistakes *Mistakes
	broken   bool // the document cannot be understood
}

// parseDocument gives no node for an empty document, nor, with ok false, for a broken one.
func parseDocument(file string, p piece, mistakes *Mistakes) (root *node, ok bool) {
	c := &converter{file: file, offset: p.line - 1, anchors: map[string]*node{}, mistakes: mistakes}
	if at := badCharacter(p.text); at >= 0 {
		c.fail(1+strings.Count(p.text[:at], "\n"), "holds a control character or bytes that are not UTF-8; save the file as UTF-8")
	} else if len(p.text) > maxDocumentSize {
		c.fail(1, tooLarge, maxDocumentSize>>10)
	} else if body := c.parse(p.text); body != nil {
		if root = c.convert(body, ""); !c.broken {
			c.checkAgreement(p.text)
		}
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

// quotedSource matches the parts of the parser's messages that repeat the file, which may be secret.
var quotedSource = regexp.MustCompile(` ?"(?:[^"\\]|\\.)*"|(?s:: .*)| ?'(?:[^\[\]{},:' ]|\\[^']+)'`)

const syntaxRemedy = "indent with spaces, and quote a value that holds ': ' or ' #' or begins with a symbol"

// directives matches a text of only such lines as %YAML 1.2, which the split has cut off from their document.
var directives = regexp.MustCompile(`\A(\s*#.*\n)*\s*%YAML .*\n(\s*#.*\n)*\s*\z`)

func (c *converter) parse(text string) (body ast.Node) {
	defer func() {
		if recover() != nil { // a fault of the parser must not end the process
			c.fail(1, "the document is not valid YAML; %s", syntaxRemedy)
		}
	}()
	tokens := lexer.Tokenize(directives.ReplaceAllString(text, ""))
	if c.checkLimits(tokens); c.broken {
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		line, message := 1, "cannot parse"
		if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
			line, message = syntax.GetToken().Position.Line, quotedSource.ReplaceAllString(syntax.GetMessage(), "")
		}
		remedy := syntaxRemedy
		if before, _, found := strings.Cut(text, "\u00a0"); found {
			remedy = fmt.Sprintf("replace the no-break space on line %d with a plain one", c.offset+1+strings.Count(before, "\n"))
		}
		c.fail(line, "not valid YAML (%s); %s", strings.TrimPrefix(strings.TrimSpace(message), "is "), remedy)
		return nil
	}
	for _, doc := range file.Docs {
		if doc.Body == nil {
			continue
		}
		if body != nil {
			c.fail(doc.Body.GetToken().Position.Line, "a second document begins here; put a line of --- before it")
		}
		body = doc.Body
	}
	return body
}

const tooDeep = "nested more than %d levels deep; flatten it"

// checkLimits comes before the parser, whose memory grows with the length of each value's path.
func (c *converter) checkLimits(tokens token.Tokens) {
	brackets, dashes := 0, 0
	for _, t := range tokens {
		if t.Prev != nil && t.Prev.Position.Line != t.Position.Line {
			dashes = 0
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(0, brackets-1)
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
		case token.MappingValueType:
			if t.Prev != nil && len(t.Prev.Value) > maxKeySize {
				c.fail(t.Position.Line, "a key is longer than %d bytes; shorten it", maxKeySize)
			}
		}
		if brackets+dashes > maxDepth {
			c.fail(t.Position.Line, tooDeep, maxDepth)
		}
	}
}

func (c *converter) convert(from ast.Node, path string) *node {
	if from == nil || c.broken {
		return &node{}
	}
	t := from.GetToken()
	line := t.Position.Line
	n := &node{line: c.offset + line, size: 1}
	switch from := from.(type) {
	case *ast.AnchorNode:
		n = c.convert(from.Value, path)
		c.anchors[from.Name.GetToken().Value] = n
	case *ast.AliasNode:
		if anchored := c.anchors[from.Value.GetToken().Value]; anchored != nil {
			return anchored
		}
		c.fail(line, "an alias has no anchor earlier in its document; add one, or quote a value that begins with '*'")
	case *ast.TagNode:
		if t.Value != "!!str" {
			c.fail(line, "tags other than !!str are not supported; quote a value that begins with '!'")
		}
		*n = *c.convert(from.Value, path)
		n.plain = false
	case *ast.MappingKeyNode:
		return c.convert(from.Value, path)
	case *ast.MappingNode:
		c.convertMap(n, from.Values, from.IsFlowStyle, path)
	case *ast.MappingValueNode:
		c.convertMap(n, []*ast.MappingValueNode{from}, from.IsFlowStyle, path)
	case *ast.SequenceNode:
		n.kind, n.depth = listNode, 1
		c.written = append(c.written, n)
		for i, item := range from.Values {
			n.items = append(n.items, c.convert(item, index(path, i)))
			n.account(n.items[i])
		}
	case *ast.NullNode:
	case *ast.LiteralNode:
		n.kind, n.text = scalarNode, from.Value.Value
		n.size += len(n.text)
		c.written = append(c.written, n)
	default:
		n.kind, n.text = scalarNode, t.Value
		n.plain = t.Type != token.SingleQuoteType && t.Type != token.DoubleQuoteType
		n.size += len(n.text)
		c.written = append(c.written, n)
	}
	if n.depth > maxDepth {
		c.fail(line, tooDeep, maxDepth)
	} else if n.size > maxExpandedSize {
		c.fail(line, "aliases expand the document beyond %d KiB; use fewer", maxExpandedSize>>10)
	}
	return n
}

func (c *converter) convertMap(n *node, pairs []*ast.MappingValueNode, inBraces bool, path string) {
	n.kind, n.depth = mapNode, 1
	c.written = append(c.written, n)
	lines := map[string]int{}
	var merged []entry
	for _, pair := range pairs {
		if pair.Key.IsMergeKey() {
			for _, e := range c.merge(n, pair, path) {
				n.lateMerge = n.lateMerge || lines[e.key.text] > 0
				merged = append(merged, e)
			}
			continue
		}
		key := c.convert(pair.Key, path)
		if key.kind != scalarNode {
			c.fail(pair.Key.GetToken().Position.Line, "a key is not text; quote it")
		}
		itsPath := join(path, printable(key.text))
		value := c.convert(pair.Value, itsPath)
		if c.broken {
			return
		}
		if first, twice := lines[key.text]; twice {
			c.mistakes.add(c.file, key.line, itsPath, "%s", alsoAt(first))
			continue
		}
		lines[key.text] = key.line
		n.entries = append(n.entries, entry{key: key, value: value, stray: inBraces && value.kind == nullNode})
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
func (c *converter) merge(into *node, pair *ast.MappingValueNode, path string) (entries []entry) {
	value, line := c.convert(pair.Value, path), pair.Key.GetToken().Position.Line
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
