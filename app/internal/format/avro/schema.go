// Package avro reads and writes Avro's binary encoding. twmb/avro parses and checks a schema; the
// walk between bytes and values is direct.
package avro

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"sluice/app/internal/format/coerce"
	"sluice/app/internal/format/schema"
	"sluice/app/internal/format/shape"
	"sluice/app/internal/record"
)

// Language is Avro.
var Language = &schema.Language{
	Type: sr.TypeAvro, Format: "avro", ContentType: "application/avro", Identifiers: true, Parse: parse, Derive: derive,
}

type wire uint8

const (
	wireNull wire = iota
	wireBoolean
	wireInt
	wireLong
	wireFloat
	wireDouble
	wireBytes
	wireString
	wireFixed
	wireEnum
	wireArray
	wireMap
	wireRecord
	wireUnion
)

var wireNames = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string", "fixed", "enum", "array", "map", "record", "union"}

var plainTypes = [...]record.Type{
	wireNull: {Optional: true}, wireBoolean: {Kind: record.Bool},
	wireInt: {Kind: record.Int, Bits: 32}, wireLong: {Kind: record.Int, Bits: 64},
	wireFloat: {Kind: record.Float, Bits: 32}, wireDouble: {Kind: record.Float, Bits: 64},
	wireBytes: {Kind: record.Bytes}, wireString: {Kind: record.String}, wireFixed: {Kind: record.Bytes}, wireEnum: {Kind: record.String},
	wireArray: {Kind: record.Array}, wireMap: {Kind: record.Object}, wireRecord: {Kind: record.Object}, wireUnion: {},
}

var moments = map[string]struct {
	wire wire
	kind record.Kind
	unit time.Duration
}{
	"date":                   {wireInt, record.Date, 0},
	"time-millis":            {wireInt, record.Time, time.Millisecond},
	"time-micros":            {wireLong, record.Time, time.Microsecond},
	"timestamp-millis":       {wireLong, record.Timestamp, time.Millisecond},
	"timestamp-micros":       {wireLong, record.Timestamp, time.Microsecond},
	"timestamp-nanos":        {wireLong, record.Timestamp, time.Nanosecond},
	"local-timestamp-millis": {wireLong, record.Timestamp, time.Millisecond},
	"local-timestamp-micros": {wireLong, record.Timestamp, time.Microsecond},
	"local-timestamp-nanos":  {wireLong, record.Timestamp, time.Nanosecond},
}

// jsonLogicalType marks a string that holds a value of any type, for which Avro has no word.
const jsonLogicalType = "json"

// node is one place in a schema. Each use of a named type has its own node and Type.
type node struct {
	wire     wire
	logical  string
	typ      *record.Type
	size     int
	items    *node
	branches []*node
	fields   []field
	symbols  [][]byte
	index    shape.Index // of fields or symbols
}

type field struct {
	name     []byte
	node     *node
	fallback *record.Value
}

type parsed struct {
	source *schema.Source
	root   *node
	fields int
}

func (p *parsed) Source() *schema.Source         { return p.source }
func (p *parsed) Type() *record.Type             { return p.root.typ }
func (p *parsed) Describes(v *record.Value) bool { return shape.Describes(p.root.typ, v) }

func parse(source *schema.Source) (schema.Schema, error) {
	var known avro.SchemaCache
	err := source.Walk(func(ref schema.Reference) error {
		_, err := known.Parse(ref.Text)
		return err
	})
	if err != nil {
		return nil, err
	}
	checked, err := known.Parse(source.Text)
	if err != nil {
		return nil, err
	}
	b := builder{named: map[string]*node{}}
	root, err := b.node(checked.Root(), "")
	if err != nil {
		return nil, err
	}
	p := &parsed{source: source, root: root, fields: len(b.fields)}
	for _, f := range b.fields {
		p.settleDefault(f)
	}
	root.typ.Native = p
	for _, choice := range root.typ.Choices {
		choice.Native = p
	}
	return p, nil
}

// settleDefault gives a field's Type its default, as a record would decode to it.
func (p *parsed) settleDefault(f *field) {
	if f.fallback == nil || f.fallback.Kind == record.Null {
		return
	}
	alone := parsed{root: f.node, fields: p.fields}
	data, err := alone.Append(nil, f.fallback)
	if err != nil {
		return // a record that needs it gets the error
	}
	if v, err := alone.Decode(data, new(record.Memory)); err == nil {
		f.node.typ.Default = &v
	}
}

type builder struct {
	named  map[string]*node
	fields []*field
}

func (b *builder) node(s *avro.SchemaNode, namespace string) (*node, error) {
	w := slices.Index(wireNames, strings.Replace(s.Type, "error", "record", 1))
	if w < 0 {
		return b.reference(s.Type, namespace)
	}
	t := plainTypes[w]
	n := &node{wire: wire(w), logical: s.LogicalType, typ: &t, size: s.Size}
	t.Native, t.Doc, t.Size = n, s.Doc, s.Size
	if n.wire == wireRecord || n.wire == wireEnum || n.wire == wireFixed {
		if t.Name = s.Name; s.Namespace != "" && !strings.Contains(s.Name, ".") {
			t.Name = s.Namespace + "." + s.Name
		}
		b.named[t.Name] = n
	}
	var err error
	switch n.wire {
	case wireRecord:
		err = b.record(n, s)
	case wireEnum:
		t.Symbols, n.index = s.Symbols, shape.Index{}
		for i, symbol := range s.Symbols {
			n.symbols, n.index[symbol] = append(n.symbols, []byte(symbol)), i
		}
	case wireArray, wireMap:
		items := s.Items
		if n.wire == wireMap {
			items = s.Values
		}
		if n.items, err = b.node(items, namespace); err == nil {
			t.Items = n.items.typ
		}
	case wireUnion:
		err = b.union(n, s, namespace)
	default:
		n.applyLogicalType(s)
	}
	return n, err
}

// applyLogicalType leaves one that it does not know, as the specification says.
func (n *node) applyLogicalType(s *avro.SchemaNode) {
	if moment, ok := moments[n.logical]; ok && moment.wire == n.wire {
		n.typ.Kind, n.typ.Unit, n.typ.Bits = moment.kind, moment.unit, 0
	} else if n.logical == "decimal" && n.typ.Kind == record.Bytes && s.Precision > 0 {
		n.typ.Kind, n.typ.Precision, n.typ.Scale = record.Decimal, s.Precision, s.Scale
	} else if n.logical == "uuid" && n.wire == wireFixed && n.size == 16 {
		n.typ.Kind = record.String
	}
}

func (b *builder) reference(name, namespace string) (*node, error) {
	target := b.named[namespace+"."+name]
	if target == nil || strings.Contains(name, ".") {
		target = b.named[strings.TrimPrefix(name, ".")]
	}
	if target == nil {
		return nil, fmt.Errorf("the type %s is not defined", name)
	}
	n, t := *target, *target.typ
	n.typ, t.Optional, t.Union = &t, false, nil
	return &n, nil
}

func (b *builder) record(n *node, s *avro.SchemaNode) error {
	// The slices have their length first, so that a copy for a recursive use sees all that comes later.
	n.fields, n.typ.Fields, n.index = make([]field, len(s.Fields)), make([]record.Field, len(s.Fields)), shape.Index{}
	namespace := n.typ.Name[:max(0, strings.LastIndex(n.typ.Name, "."))]
	for i := range s.Fields {
		f := &s.Fields[i]
		child, err := b.node(&f.Type, namespace)
		if err != nil {
			return coerce.In(f.Name, err)
		}
		if child.typ.Doc == "" && child.typ.Name == "" {
			child.typ.Doc = f.Doc
		}
		n.fields[i], n.typ.Fields[i], n.index[f.Name] = field{name: []byte(f.Name), node: child}, record.Field{Name: f.Name, Type: child.typ}, i
		if f.HasDefault {
			n.fields[i].fallback = new(literal(f.Default))
		}
		b.fields = append(b.fields, &n.fields[i])
	}
	return nil
}

// union gives one type and null the Type of the former, made optional.
func (b *builder) union(n *node, s *avro.SchemaNode, namespace string) error {
	for i := range s.Branches {
		branch, err := b.node(&s.Branches[i], namespace)
		if err != nil {
			return err
		}
		if n.branches = append(n.branches, branch); branch.wire == wireNull {
			n.typ.Optional = true
		} else {
			n.typ.Choices = append(n.typ.Choices, branch.typ)
		}
	}
	if choices := n.typ.Choices; len(choices) == 1 {
		choices[0].Optional = n.typ.Optional
		n.typ = choices[0]
	}
	for _, choice := range n.typ.Choices {
		choice.Union = n.typ
	}
	for _, branch := range n.branches {
		if branch.wire == wireNull {
			branch.typ = n.typ
		}
	}
	return nil
}

// literal converts a default as twmb/avro gives it.
func literal(value any) record.Value {
	switch value := value.(type) {
	case bool:
		if value {
			return record.Value{Kind: record.Bool, Int: 1}
		}
		return record.Value{Kind: record.Bool}
	case int32:
		return record.Value{Kind: record.Int, Int: int64(value), Type: &plainTypes[wireInt]}
	case int64:
		return record.Value{Kind: record.Int, Int: value}
	case float32:
		return record.Value{Kind: record.Float, Float: float64(value), Type: &plainTypes[wireFloat]}
	case float64:
		return record.Value{Kind: record.Float, Float: value}
	case string:
		return record.Value{Kind: record.String, Text: []byte(value)}
	case []byte:
		return record.Value{Kind: record.Bytes, Text: value}
	case []any:
		v := record.Value{Kind: record.Array}
		for _, item := range value {
			v.Members = append(v.Members, record.Member{Value: literal(item)})
		}
		return v
	case map[string]any:
		v := record.Value{Kind: record.Object}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			v.Members = append(v.Members, record.Member{Name: []byte(name), Value: literal(value[name])})
		}
		return v
	}
	return record.Value{}
}
