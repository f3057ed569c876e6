// Package jsonschema reads and writes JSON that a JSON Schema checks and gives types to.
package jsonschema

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/twmb/franz-go/pkg/sr"

	"sluice/app/internal/format/json"
	"sluice/app/internal/format/schema"
	"sluice/app/internal/record"
)

// Language is JSON Schema.
var Language = &schema.Language{Type: sr.TypeJSON, Format: "json-schema", ContentType: json.ContentType, Parse: parse, Derive: derive}

// rootURL is what the names of references are relative to. Nothing is loaded from it.
const rootURL = "schema://registry/.root"

// Confluent's converter marks Kafka Connect's types with these.
const (
	connectTitle      = "org.apache.kafka.connect.data."
	connectType       = "connect.type"
	connectParameters = "connect.parameters"
)

// counted is the Native of a date or time that is written as a number, as Kafka Connect does.
type counted struct{}

var (
	connectMoments = map[string]record.Kind{connectTitle + "Date": record.Date, connectTitle + "Time": record.Time, connectTitle + "Timestamp": record.Timestamp}
	// JSON Schema's own format "time" has a zone, which a Time lacks.
	formats = map[string]record.Kind{"date": record.Date, "partial-time": record.Time, "date-time": record.Timestamp}
)

type parsed struct {
	source    *schema.Source
	validator *jsonschema.Schema
	rule      *rule
	root      *record.Type
	// counts says that the root is a counted moment, which its Native cannot say.
	counts bool
	// hasDecimals and hasCounted spare other schemas a pass over each value.
	hasDecimals, hasCounted bool
}

func (p *parsed) Source() *schema.Source { return p.source }
func (p *parsed) Type() *record.Type     { return p.root }

// noLoader keeps a schema from reaching files or the network.
type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("sluice loads no URL or file; register that schema, and name it as a reference")
}

func parse(source *schema.Source) (schema.Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	compiler.DefaultDraft(jsonschema.Draft7) // as in Confluent's registry
	b := builder{documents: map[string]*record.Value{}, types: map[*jsonschema.Schema]*record.Type{}}
	isDynamic := false
	add := func(address, text string) error {
		document, err := json.Parse([]byte(text))
		if err != nil {
			return err
		}
		plain, err := toAny(&document)
		if err != nil || b.documents[address] != nil {
			return err
		}
		b.documents[address] = &document
		written := string(json.Append(nil, &document))
		isDynamic = isDynamic || strings.Contains(written, "$dynamicRef") || strings.Contains(written, "$recursiveRef")
		return compiler.AddResource(address, plain)
	}
	if err := add(rootURL, source.Text); err != nil {
		return nil, err
	}
	// A reference's name is resolved as a $ref is: against the $id, if there is one.
	bases := []string{rootURL, resolve(rootURL, string(at(b.documents[rootURL], "$id").Text))}
	err := source.Walk(func(ref schema.Reference) error {
		return errors.Join(add(resolve(bases[0], ref.Name), ref.Text), add(resolve(bases[1], ref.Name), ref.Text))
	})
	if err != nil {
		return nil, err
	}
	validator, err := compiler.Compile(rootURL)
	if err != nil {
		return nil, fmt.Errorf("%.1000s", strings.Join(strings.Fields(err.Error()), " "))
	}
	root := *b.typeOf(validator)
	p := &parsed{source: source, validator: validator, root: &root, counts: root.Native == counted{}}
	root.Native = p
	for _, t := range b.types {
		p.hasDecimals, p.hasCounted = p.hasDecimals || t.Kind == record.Decimal, p.hasCounted || t.Native == counted{}
	}
	// A dynamic reference depends on the way to it, so no part of such a schema can be checked alone.
	if !isDynamic {
		p.rule = rules{}.of(validator)
	}
	return p, nil
}

func resolve(base, name string) string {
	from, err := url.Parse(base)
	if err == nil {
		from, err = from.Parse(name)
	}
	if err != nil {
		return name
	}
	from.Fragment = ""
	return from.String()
}

var absent record.Value

// at gives the member or item at a path, or a null.
func at(v *record.Value, path ...string) *record.Value {
	for _, name := range path {
		i := slices.IndexFunc(v.Members, func(m record.Member) bool { return string(m.Name) == name })
		if n, err := strconv.Atoi(name); err == nil && v.Kind == record.Array {
			i = n
		}
		if i < 0 || i >= len(v.Members) {
			return &absent
		}
		v = &v.Members[i].Value
	}
	return v
}

type builder struct {
	documents map[string]*record.Value
	types     map[*jsonschema.Schema]*record.Type
}

// written gives a schema as it was written, for the keywords and the order that compiling drops.
func (b *builder) written(s *jsonschema.Schema) *record.Value {
	address, pointer, _ := strings.Cut(s.Location, "#")
	v := b.documents[address]
	if v == nil {
		return &absent
	}
	for _, token := range strings.Split(pointer, "/")[1:] {
		name, _ := url.PathUnescape(token)
		v = at(v, strings.NewReplacer("~1", "/", "~0", "~").Replace(name))
	}
	return v
}

// typeOf gives the type of any JSON where the schema allows several.
func (b *builder) typeOf(s *jsonschema.Schema) *record.Type {
	if t := b.types[s]; t != nil {
		return t
	}
	t := &record.Type{Open: true, Optional: true}
	b.types[s] = t
	var words []string
	if s.Types != nil {
		words = s.Types.ToStrings()
	}
	isNull := func(s *jsonschema.Schema) bool {
		return s.Types != nil && slices.Equal(s.Types.ToStrings(), []string{"null"})
	}
	choices := slices.Concat(s.OneOf, s.AnyOf)
	others := slices.DeleteFunc(slices.Clone(choices), isNull)
	nullable := slices.Contains(words, "null")
	words = slices.DeleteFunc(words, func(word string) bool { return word == "null" })
	switch {
	case len(words) == 1:
		*t = record.Type{Optional: nullable}
		b.fill(t, words[0], s)
	case len(words) == 0 && nullable:
		t.Open = false
	case s.Ref != nil:
		*t = *b.typeOf(s.Ref)
	case len(others) == 1:
		*t = *b.typeOf(others[0])
		t.Optional = t.Optional || len(choices) > 1
	}
	return t
}

func (b *builder) fill(t *record.Type, word string, s *jsonschema.Schema) {
	written := b.written(s)
	connect := string(at(written, connectType).Text)
	switch moment, isMoment := connectMoments[s.Title]; {
	case word == "integer" && isMoment:
		t.Kind, t.Native = moment, counted{}
	case s.Title == connectTitle+"Decimal":
		t.Kind = record.Decimal
		t.Scale, _ = strconv.Atoi(string(at(written, connectParameters, "scale").Text))
	case word == "integer":
		if t.Kind, t.Bits = record.Int, 64; slices.Contains([]string{"int8", "int16", "int32"}, connect) {
			t.Bits, _ = strconv.Atoi(connect[len("int"):])
		}
	case word == "number":
		t.Kind = record.Number
	case word == "boolean":
		t.Kind = record.Bool
	case word == "string" && (connect == "bytes" || string(at(written, "contentEncoding").Text) == "base64"):
		t.Kind = record.Bytes
	case word == "string":
		t.Kind = record.String
		if kind, ok := formats[string(at(written, "format").Text)]; ok {
			t.Kind, t.Unit = kind, time.Microsecond
		}
	case word == "array":
		t.Kind, t.Items = record.Array, anyType
		if items, ok := s.Items.(*jsonschema.Schema); ok {
			t.Items = b.typeOf(items)
		} else if s.Items2020 != nil && s.PrefixItems == nil {
			t.Items = b.typeOf(s.Items2020)
		}
	case word == "object":
		b.object(t, s, written)
	}
}

var anyType = &record.Type{Open: true, Optional: true}

func (b *builder) object(t *record.Type, s *jsonschema.Schema, written *record.Value) {
	t.Kind, t.Name = record.Object, s.Title
	if items, ok := s.AdditionalProperties.(*jsonschema.Schema); ok && len(s.Properties)+len(s.PatternProperties) == 0 {
		t.Items = anyType // for a recursive use, until the real one is known
		t.Items = b.typeOf(items)
		return
	}
	places := map[string]int{}
	for i, m := range at(written, "properties").Members {
		places[string(m.Name)] = i
	}
	names := slices.Sorted(maps.Keys(s.Properties))
	slices.SortStableFunc(names, func(a, b string) int { return places[a] - places[b] })
	t.Open, t.Fields = true, make([]record.Field, len(names))
	for i, name := range names {
		field := *b.typeOf(s.Properties[name])
		field.Optional = field.Optional || !slices.Contains(s.Required, name)
		t.Fields[i] = record.Field{Name: name, Type: &field}
	}
}
