package connectjson

import (
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strconv"

	"sluice/app/internal/format/coerce"
	"sluice/app/internal/format/json"
	"sluice/app/internal/format/jsontext"
	"sluice/app/internal/format/shape"
	"sluice/app/internal/record"
)

// maxShapes is how many schemas one lane keeps ready.
const maxShapes = 64

// Encoder is a record.Encoder.
type Encoder struct {
	options Options
	known   []envelope
}

type envelope struct {
	shape   *record.Type
	opening []byte
}

// NewEncoder serves one lane.
func NewEncoder(options Options) *Encoder { return &Encoder{options: options} }

// ContentType implements record.Encoder.
func (*Encoder) ContentType() string { return json.ContentType }

// Append implements record.Encoder.
func (e *Encoder) Append(_ context.Context, to []byte, _ string, v *record.Value) (_ []byte, err error) {
	if !e.options.Envelope {
		to, err = e.options.payload(to, v, nil)
		return to, coerce.Malformed("connect-json", err)
	}
	around := envelope{opening: noSchema}
	if v.Type != nil {
		around, err = e.envelope(v)
	}
	if err == nil {
		to, err = e.options.payload(append(to, around.opening...), v, around.shape)
	}
	return append(to, '}'), coerce.Malformed("connect-json", err)
}

var noSchema = []byte(`{"schema":null,"payload":`)

func (e *Encoder) envelope(v *record.Value) (envelope, error) {
	for _, known := range e.known {
		if shape.Describes(known.shape, v) {
			return known, nil
		}
	}
	t := shape.Of(v)
	if t == nil {
		return envelope{}, errors.New("has too many fields without a schema; set envelope to false")
	}
	w := schemaWriter{options: e.options, out: []byte(`{"schema":`)}
	w.schema(t, nil, 0)
	made := envelope{t, append(w.out, `,"payload":`...)}
	if w.err == nil {
		e.known = slices.Insert(e.known[:min(len(e.known), maxShapes-1)], 0, made)
	}
	return made, w.err
}

// payload writes v as the schema for declared says, or by its own Type if declared is nil.
func (o Options) payload(to []byte, v *record.Value, declared *record.Type) ([]byte, error) {
	t := declared
	if t == nil {
		t = v.Type
	}
	if v.Kind == record.Null && t != nil && t.Default != nil && o.ReplaceNullWithDefault {
		v = t.Default
	}
	switch {
	case v.Kind == record.Null:
	case declared != nil && t.Choices != nil:
		return o.union(to, v, t)
	case declared != nil && t.Kind == record.Null: // any JSON goes into a string
		return jsontext.AppendQuoted(to, json.Append(nil, v)), nil
	case v.Kind == record.Array || v.Kind == record.Object:
		return o.members(to, v, declared)
	case declared != nil && t.Kind == record.Int:
		n, err := coerce.Int(v, 64)
		return strconv.AppendInt(to, n, 10), err
	case v.Kind == record.Decimal && (t == nil || t.Kind == record.Decimal), t != nil && t.Kind == record.Decimal:
		return o.decimal(to, v, t)
	case v.Kind == record.Date || v.Kind == record.Time || v.Kind == record.Timestamp:
		ticks, err := coerce.Ticks(v, &record.Type{Kind: v.Kind})
		return strconv.AppendInt(to, ticks, 10), err
	}
	return json.Append(to, v), nil
}

func (o Options) decimal(to []byte, v *record.Value, t *record.Type) ([]byte, error) {
	// Without a schema nothing would tell the scale of the bytes.
	if o.NumericDecimals || t == nil {
		return json.Append(to, v), nil
	}
	unscaled, err := coerce.Unscaled(v, t.Scale)
	if err != nil {
		return to, err
	}
	return append(base64.StdEncoding.AppendEncode(append(to, '"'), coerce.TwosComplement(unscaled)), '"'), nil
}

func (o Options) members(to []byte, v *record.Value, declared *record.Type) (_ []byte, err error) {
	var keys *record.Type
	if v.Type != nil {
		keys = v.Type.Keys
	}
	brackets := "{}"
	if v.Kind == record.Array || keys != nil {
		brackets = "[]"
	}
	to = append(to, brackets[0])
	for i := range v.Members {
		m := &v.Members[i]
		if i > 0 {
			to = append(to, ',')
		}
		if keys != nil {
			to, err = o.key(append(to, '['), m.Name, keys)
			to = append(to, ',')
		} else if v.Kind == record.Object {
			to = append(jsontext.AppendQuoted(to, m.Name), ':')
		}
		if err == nil {
			to, err = o.payload(to, &m.Value, typeOf(declared, m, i))
		}
		if err != nil && v.Kind == record.Object {
			return to, coerce.In(m.Name, err)
		} else if err != nil {
			return to, err
		}
		if keys != nil {
			to = append(to, ']')
		}
	}
	return append(to, brackets[1]), nil
}

// typeOf gives the declared type of the member at place i.
func typeOf(t *record.Type, m *record.Member, i int) *record.Type {
	if t == nil {
		return nil
	}
	if i < len(t.Fields) && t.Fields[i].Name == string(m.Name) {
		return t.Fields[i].Type
	}
	for _, f := range t.Fields {
		if f.Name == string(m.Name) {
			return f.Type
		}
	}
	return t.Items
}

// key reads back the JSON that a member's name holds.
func (o Options) key(to, name []byte, t *record.Type) ([]byte, error) {
	v, err := json.Parse(name)
	if err != nil {
		return to, errors.New("is no key of its map")
	}
	r := reader{memory: new(record.Memory), budget: coerce.NewBudget(len(name), len(t.Fields))}
	if err := r.apply(&v, t, 0); err != nil {
		return to, err
	}
	return o.payload(to, &v, t)
}

func (o Options) union(to []byte, v *record.Value, union *record.Type) (_ []byte, err error) {
	chosen := slices.Index(union.Choices, v.Type)
	if chosen < 0 {
		chosen = slices.IndexFunc(union.Choices, func(t *record.Type) bool { return shape.Widen(t, v, false) == t })
	}
	if chosen < 0 {
		return to, errors.New("fits no type of its union in the schema")
	}
	opener := byte('{')
	for i, choice := range union.Choices {
		to, opener = append(jsontext.AppendQuoted(append(to, opener), []byte(choiceName(choice))), ':'), ','
		if i != chosen {
			to = append(to, "null"...)
		} else if to, err = o.payload(to, v, choice); err != nil {
			return to, err
		}
	}
	return append(to, '}'), nil
}
