package jsonschema

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"sluice/app/internal/format/coerce"
	"sluice/app/internal/format/json"
	"sluice/app/internal/format/shape"
	"sluice/app/internal/record"
)

var decoders = sync.Pool{New: func() any { return new(json.Decoder) }}

func (p *parsed) Decode(data []byte, memory *record.Memory) (record.Value, error) {
	decoder := decoders.Get().(*json.Decoder)
	v, err := decoder.Parse(data, memory)
	decoders.Put(decoder)
	if err != nil {
		return v, err
	}
	// Confluent's converter writes a decimal as Base64 although its schema says number.
	if p.hasDecimals {
		walk(&v, p.root, func(v *record.Value, t *record.Type) {
			if t.Kind != record.Decimal {
				return
			}
			if text, err := coerce.ConnectDecimal(v, t.Scale, memory); err == nil {
				*v = record.Value{Kind: record.Decimal, Text: text}
			}
		})
	}
	if err := p.validate(&v); err != nil {
		return v, err
	}
	walk(&v, p.root, p.giveType)
	return v, nil
}

// walk visits each value that has a type in the schema.
func walk(v *record.Value, t *record.Type, visit func(*record.Value, *record.Type)) {
	visit(v, t)
	for i := range v.Members {
		if inner := typeOfMember(t, v.Members[i].Name, i); inner != nil {
			walk(&v.Members[i].Value, inner, visit)
		}
	}
}

func typeOfMember(t *record.Type, name []byte, likely int) *record.Type {
	for i := range t.Fields {
		if f := &t.Fields[(i+likely)%len(t.Fields)]; f.Name == string(name) {
			return f.Type
		}
	}
	return t.Items
}

func (p *parsed) isCounted(t *record.Type) bool {
	return t.Native == counted{} || t == p.root && p.counts
}

// giveType leaves a value as it is, with no Type, if its Type cannot hold it.
func (p *parsed) giveType(v *record.Value, t *record.Type) {
	typed, err := *v, error(nil)
	switch {
	case v.Kind == record.Null:
	case t.Kind == record.Int:
		typed = record.Value{Kind: record.Int}
		typed.Int, err = coerce.Int(v, t.Bits)
	case t.Kind == record.Bytes:
		typed.Kind = record.Bytes
		typed.Text, err = coerce.Bytes(v)
	case p.isCounted(t):
		if typed.Int, err = coerce.Ticks(v, t); err == nil {
			err = coerce.FromTicks(&typed, typed.Int, t)
		}
	case t.Kind == record.Date || t.Kind == record.Time || t.Kind == record.Timestamp:
		typed, err = coerce.Moment(v, t.Kind)
	}
	if err == nil {
		*v = typed
		v.Type = t
	}
}

func (p *parsed) Append(to []byte, v *record.Value) ([]byte, error) {
	plain := p.plain(v, p.root)
	if err := p.validate(&plain); err != nil {
		return to, err
	}
	return json.Append(to, &plain), nil
}

// plain copies a value, with numbers for the dates and times that the schema counts.
func (p *parsed) plain(v *record.Value, t *record.Type) record.Value {
	if t == nil || !p.hasCounted {
		return *v
	}
	if p.isCounted(t) {
		if ticks, err := coerce.Ticks(v, t); err == nil {
			return record.Value{Kind: record.Int, Int: ticks}
		}
	}
	copied := *v
	copied.Members = make([]record.Member, len(v.Members))
	for i := range v.Members {
		m := &v.Members[i]
		copied.Members[i] = record.Member{Name: m.Name, Value: p.plain(&m.Value, typeOfMember(t, m.Name, i))}
	}
	return copied
}

// Describes finds a renamed field by the Type that it took along, as an open schema would let it pass.
func (p *parsed) Describes(v *record.Value) bool {
	if shape.IsStruct(p.root) {
		for i := range v.Members {
			if m := &v.Members[i]; m.Type != nil && typeOfMember(p.root, m.Name, i) == nil {
				return false
			}
		}
	}
	plain := p.plain(v, p.root)
	return p.validate(&plain) == nil
}

func (p *parsed) validate(v *record.Value) error {
	if p.rule != nil && p.rule.passes(v, 0, new(bool)) {
		return nil
	}
	plain, err := toAny(v)
	if err == nil {
		err = p.validator.Validate(plain)
	}
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		err = explain(invalid)
	}
	return coerce.Malformed("json-schema", err)
}

// explain names the first rule that is broken. The library's own text would quote the record's values.
func explain(e *jsonschema.ValidationError) error {
	for len(e.Causes) > 0 {
		e = e.Causes[len(e.Causes)-1]
	}
	_, pointer, _ := strings.Cut(e.SchemaURL, "#")
	err := fmt.Errorf("breaks the rule at #%s/%s of the schema", pointer, strings.Join(e.ErrorKind.KeywordPath(), "/"))
	switch broken := e.ErrorKind.(type) {
	case *kind.Required:
		err = coerce.In(broken.Missing[0], errors.New("is missing, but the schema requires it"))
	case *kind.AdditionalProperties:
		err = coerce.In(broken.Properties[0], coerce.ErrUnknown)
	case *kind.Type:
		err = fmt.Errorf("is of type %s, but the schema wants %s", broken.Got, strings.Join(broken.Want, " or "))
	}
	for i := len(e.InstanceLocation) - 1; i >= 0; i-- {
		err = coerce.In(e.InstanceLocation[i], err)
	}
	return err
}

// toAny gives a value as the validator takes it.
func toAny(v *record.Value) (_ any, err error) {
	switch v.Kind {
	case record.Null:
		return nil, nil
	case record.Bool:
		return v.Int != 0, nil
	case record.Array:
		items := make([]any, len(v.Members))
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = toAny(&v.Members[i].Value)
		}
		return items, err
	case record.Object:
		members := make(map[string]any, len(v.Members))
		for i := range v.Members {
			m := &v.Members[i]
			if members[string(m.Name)], err = toAny(&m.Value); err != nil {
				return nil, coerce.In(m.Name, err)
			}
		}
		return members, nil
	case record.Int:
		return stdjson.Number(strconv.FormatInt(v.Int, 10)), nil
	}
	text := string(json.AppendText(nil, v))
	if !coerce.IsNumber(v) {
		return text, nil
	}
	// The validator works out a number's every digit.
	if _, _, err := coerce.Digits(v); err != nil {
		return nil, err
	}
	return stdjson.Number(text), nil
}
