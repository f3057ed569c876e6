// Package connectjson reads and writes what Kafka Connect's JsonConverter does: JSON with or without
// an envelope of schema and payload, in which dates and times are numbers.
package connectjson

import (
	"cmp"
	"errors"
	"strconv"

	"sluice/app/internal/format/coerce"
	"sluice/app/internal/format/json"
	"sluice/app/internal/format/shape"
	"sluice/app/internal/record"
)

const (
	logicalPrefix      = "org.apache.kafka.connect.data."
	scaleParameter     = "scale"
	precisionParameter = "connect.decimal.precision"
	// unionName is that of the struct which Confluent's converters make of a union.
	unionName = "io.confluent.connect.avro.Union"
)

var plainTypes = map[string]record.Type{
	"boolean": {Kind: record.Bool}, "string": {Kind: record.String}, "bytes": {Kind: record.Bytes},
	"int8": {Kind: record.Int, Bits: 8}, "int16": {Kind: record.Int, Bits: 16},
	"int32": {Kind: record.Int, Bits: 32}, "int64": {Kind: record.Int, Bits: 64},
	"float": {Kind: record.Float, Bits: 32}, "double": {Kind: record.Float, Bits: 64},
	"array": {Kind: record.Array}, "map": {Kind: record.Object}, "struct": {Kind: record.Object},
}

var logicalTypes = map[record.Kind]struct{ name, word string }{
	record.Date:      {logicalPrefix + "Date", "int32"},
	record.Time:      {logicalPrefix + "Time", "int32"},
	record.Timestamp: {logicalPrefix + "Timestamp", "int64"},
	record.Decimal:   {logicalPrefix + "Decimal", "bytes"},
}

var absent record.Value

// member gives a null if there is none of that name.
func member(v *record.Value, name string) *record.Value {
	return cmp.Or(v.Field(name), &absent)
}

// Schema is a parsed Connect schema.
type Schema struct {
	root   *record.Type
	fields int
}

// ParseSchema reads what an envelope's schema member holds.
func ParseSchema(text string) (*Schema, error) {
	v, err := json.Parse([]byte(text))
	if err != nil {
		return nil, err
	}
	s := &Schema{}
	s.root, err = s.parse(&v)
	return s, coerce.Malformed("connect-json schema", err)
}

func (s *Schema) parse(v *record.Value) (_ *record.Type, err error) {
	word := string(member(v, "type").Text)
	t, ok := plainTypes[word]
	if !ok {
		return nil, errors.New("has no type that Kafka Connect knows")
	}
	t.Optional, t.Name, t.Doc = member(v, "optional").Int == 1, string(member(v, "name").Text), string(member(v, "doc").Text)
	t.Version, _ = strconv.Atoi(string(member(v, "version").Text))
	parameters := member(v, "parameters")
	for _, p := range parameters.Members {
		t.Parameters = append(t.Parameters, record.Parameter{Name: string(p.Name), Value: string(p.Text)})
	}
	for kind, logical := range logicalTypes {
		if t.Name == logical.name && word == logical.word {
			t.Kind, t.Bits = kind, 0
		}
	}
	switch {
	case t.Kind == record.Decimal:
		t.Precision, _ = strconv.Atoi(string(member(parameters, precisionParameter).Text))
		if t.Scale, err = strconv.Atoi(string(member(parameters, scaleParameter).Text)); err != nil {
			err = errors.New("is a decimal without a scale")
		}
	case word == "array":
		t.Items, err = s.parse(member(v, "items"))
	case word == "map":
		if t.Keys, err = s.parse(member(v, "keys")); err == nil {
			t.Items, err = s.parse(member(v, "values"))
		}
		if err == nil && t.Keys.Kind == record.String {
			t.Keys = nil
		}
	case word == "struct":
		err = s.parseFields(&t, member(v, "fields"))
	}
	if fallback := member(v, "default"); err == nil && fallback.Kind != record.Null {
		r, typed := reader{memory: new(record.Memory), budget: coerce.NewBudget(len(json.Append(nil, fallback)), s.fields)}, *fallback
		err = coerce.In("default", r.apply(&typed, &t, 0))
		t.Default = &typed
	}
	return &t, err
}

func (s *Schema) parseFields(t *record.Type, fields *record.Value) error {
	if fields.Kind != record.Array {
		return errors.New("is a struct without fields")
	}
	index := shape.Index{}
	for i := range fields.Members {
		field := &fields.Members[i].Value
		name := member(field, "field")
		if _, twice := index[string(name.Text)]; twice || name.Kind != record.String {
			return errors.New("has a field with no name of its own")
		}
		typ, err := s.parse(field)
		if err != nil {
			return coerce.In(name.Text, err)
		}
		index[string(name.Text)], t.Fields = i, append(t.Fields, record.Field{Name: string(name.Text), Type: typ})
	}
	s.fields += len(t.Fields)
	return nil
}
