package connectjson

import (
	"bytes"
	"context"
	"errors"

	"sluice/app/internal/format/coerce"
	"sluice/app/internal/format/json"
	"sluice/app/internal/format/shape"
	"sluice/app/internal/record"
)

// maxCachedBytes bounds the text of the schemas that one lane keeps.
const maxCachedBytes = 8 << 20

// Options are those of JsonConverter.
type Options struct {
	// Envelope is schemas.enable.
	Envelope bool
	// Schema is schema.content: if set, a record that is read is a bare payload.
	Schema *Schema
	// NumericDecimals is decimal.format=NUMERIC.
	NumericDecimals        bool
	ReplaceNullWithDefault bool
}

// Decoder is a record.Decoder.
type Decoder struct {
	options Options
	json    json.Decoder
	schemas map[string]*Schema
	cached  int
	// opening is how Connect starts an envelope with the last schema. A record that starts so has only its payload parsed.
	opening []byte
	last    *Schema
}

// NewDecoder serves one lane.
func NewDecoder(options Options) *Decoder {
	return &Decoder{options: options, schemas: map[string]*Schema{}}
}

// Decode implements record.Decoder.
func (d *Decoder) Decode(_ context.Context, _ *record.Record, data []byte, memory *record.Memory) (record.Value, error) {
	s, payload, err := d.open(data, memory)
	if err != nil || s == nil {
		return payload, err
	}
	r := reader{memory, coerce.NewBudget(len(data), s.fields), d.options.ReplaceNullWithDefault}
	return payload, coerce.Malformed("connect-json", r.apply(&payload, s.root, 0))
}

// open gives a record's payload, and its schema if it has one.
func (d *Decoder) open(data []byte, memory *record.Memory) (*Schema, record.Value, error) {
	if rest, same := bytes.CutPrefix(data, d.opening); d.last != nil && same && bytes.HasSuffix(rest, []byte("}")) {
		if payload, err := d.json.Parse(rest[:len(rest)-1], memory); err == nil {
			return d.last, payload, nil
		}
	}
	v, err := d.json.Parse(data, memory)
	if err != nil || d.options.Schema != nil || !d.options.Envelope {
		return d.options.Schema, v, err
	}
	schema, payload := member(&v, "schema"), member(&v, "payload")
	if len(v.Members) != 2 || schema == &absent || payload == &absent {
		return nil, v, record.Malformedf(`connect-json: the data is not an object of just "schema" and "payload"; for plain JSON use the format json`)
	}
	if schema.Kind == record.Null {
		return nil, *payload, nil
	}
	d.opening = json.Append(append(d.opening[:0], `{"schema":`...), schema)
	text := d.opening[len(`{"schema":`):]
	if d.last = d.schemas[string(text)]; d.last == nil {
		s, err := ParseSchema(string(text))
		if err != nil {
			return nil, v, err
		}
		if d.cached += len(text); d.cached > maxCachedBytes {
			d.schemas, d.cached = map[string]*Schema{}, len(text)
		}
		d.last, d.schemas[string(text)] = s, s
	}
	d.opening = append(d.opening, `,"payload":`...)
	return d.last, *payload, nil
}

type reader struct {
	memory      *record.Memory
	budget      coerce.Budget
	useDefaults bool
}

// apply turns parsed JSON into a value of type t, in place.
func (r *reader) apply(v *record.Value, t *record.Type, depth int) (err error) {
	typed := record.Value{Kind: t.Kind, Type: t}
	switch {
	case v.Kind == record.Null && t.Default != nil && r.useDefaults:
		*v = *t.Default
		return r.own(v, depth)
	case v.Kind == record.Null && !t.Optional:
		return errors.New("is null or missing, but the schema requires it")
	case v.Kind == record.Null:
		typed.Kind = record.Null
	case t.Kind == record.Int:
		typed.Int, err = coerce.Int(v, t.Bits)
	case t.Kind == record.Float:
		typed.Float, err = coerce.Float(v, t.Bits)
	case t.Kind == record.Bytes:
		typed.Text, err = coerce.Bytes(v)
	case t.Kind == record.Decimal:
		typed.Text, err = coerce.ConnectDecimal(v, t.Scale, r.memory)
	case t.Kind == record.Date || t.Kind == record.Time || t.Kind == record.Timestamp:
		if typed.Int, err = coerce.Ticks(v, t); err == nil {
			err = coerce.FromTicks(&typed, typed.Int, t)
		}
	case t.Keys != nil:
		typed.Members, err = r.pairs(v, t, depth)
	case v.Kind != t.Kind:
		return coerce.Mismatch(v, t.Kind)
	case shape.IsStruct(t):
		typed.Members, err = r.fields(v, t, depth)
	default:
		typed.Int, typed.Text, typed.Members = v.Int, v.Text, v.Members
		for i := 0; i < len(v.Members) && err == nil; i++ {
			err = r.apply(&v.Members[i].Value, t.Items, depth+1)
		}
	}
	*v = typed
	return err
}

// own copies a default's members, as transforms change them in place.
func (r *reader) own(v *record.Value, depth int) error {
	err := r.budget.Spend(int64(len(v.Members)), depth)
	if err == nil && len(v.Members) > 0 {
		v.Members = append(r.memory.Members(len(v.Members)), v.Members...)
	}
	for i := 0; i < len(v.Members) && err == nil; i++ {
		err = r.own(&v.Members[i].Value, depth+1)
	}
	return err
}

// fields leaves out the members that the schema lacks, as Connect does.
func (r *reader) fields(v *record.Value, t *record.Type, depth int) ([]record.Member, error) {
	if err := r.budget.Spend(int64(len(t.Fields)), depth); err != nil {
		return nil, err
	}
	members := v.Members
	if !inOrder(members, t.Fields) {
		places := make(map[string]int, len(members))
		for i := range members {
			places[string(members[i].Name)] = i
		}
		members = r.memory.Members(len(t.Fields))
		for _, f := range t.Fields {
			if i, ok := places[f.Name]; ok {
				members = append(members, v.Members[i])
			} else {
				members = append(members, record.Member{Name: append(r.memory.Text(len(f.Name)), f.Name...)})
			}
		}
	}
	for i, f := range t.Fields {
		if err := r.apply(&members[i].Value, f.Type, depth+1); err != nil {
			return nil, coerce.In(f.Name, err)
		}
	}
	return members, nil
}

func inOrder(members []record.Member, fields []record.Field) bool {
	if len(members) != len(fields) {
		return false
	}
	for i := range fields {
		if string(members[i].Name) != fields[i].Name {
			return false
		}
	}
	return true
}

// pairs reads a map whose keys are not strings.
func (r *reader) pairs(v *record.Value, t *record.Type, depth int) ([]record.Member, error) {
	if v.Kind != record.Array {
		return nil, coerce.Mismatch(v, record.Array)
	}
	for i := range v.Members {
		m := &v.Members[i]
		if m.Kind != record.Array || len(m.Members) != 2 {
			return nil, errors.New("holds an item that is no pair of key and value")
		}
		key, value := &m.Members[0].Value, &m.Members[1].Value
		if err := errors.Join(r.apply(key, t.Keys, depth+1), r.apply(value, t.Items, depth+1)); err != nil {
			return nil, err
		}
		m.Name, m.Value = json.Append(nil, key), *value
	}
	return json.Distinct(v.Members), nil
}
