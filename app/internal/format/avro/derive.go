package avro

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"sluice/app/internal/format/coerce"
	"sluice/app/internal/format/schema"
	"sluice/app/internal/format/shape"
	"sluice/app/internal/record"
)

// defaultPrecision is that of a decimal whose Type gives none. Confluent's converter uses the same.
const defaultPrecision = 64

// definition is the JSON of a type that is more than a name.
type definition struct {
	Type        string             `json:"type"`
	Name        string             `json:"name,omitempty"`
	Namespace   *string            `json:"namespace,omitempty"`
	Doc         string             `json:"doc,omitempty"`
	LogicalType string             `json:"logicalType,omitempty"`
	Precision   int                `json:"precision,omitempty"`
	Scale       int                `json:"scale,omitempty"`
	Size        *int               `json:"size,omitempty"`
	Symbols     []string           `json:"symbols,omitempty"`
	Items       any                `json:"items,omitempty"`
	Values      any                `json:"values,omitempty"`
	Fields      *[]fieldDefinition `json:"fields,omitempty"`
}

type fieldDefinition struct {
	Name    string `json:"name"`
	Type    any    `json:"type"`
	Doc     string `json:"doc,omitempty"`
	Default *any   `json:"default,omitempty"`
}

type deriver struct {
	names shape.Names
	err   error
}

func derive(t *record.Type, latest schema.Schema) (string, error) {
	name := schema.DefaultName
	if latest != nil && shape.IsStruct(latest.Type()) {
		name = latest.Type().Name // a registry takes a record of another name for incompatible
	}
	root := *t
	root.Optional = false // a null is a tombstone, and has no schema
	var d deriver
	text, err := json.Marshal(d.place(&root, name, nil))
	return string(text), cmp.Or(d.err, err)
}

// place gives a type with its null and its choices. Avro wants the type of a default to come first.
func (d *deriver) place(t *record.Type, wish string, fallback any) any {
	choices := t.Choices
	if choices == nil && (t.Kind != record.Null || shape.IsAny(t)) {
		choices = []*record.Type{t}
	}
	var union []any
	for _, choice := range choices {
		union = append(union, d.bare(choice, wish))
	}
	if t.Optional && fallback != nil {
		union = append(union, "null")
	} else if t.Optional || len(union) == 0 {
		union = slices.Insert(union, 0, any("null"))
	}
	if len(union) == 1 {
		return union[0]
	}
	return union
}

func (d *deriver) bare(t *record.Type, wish string) any {
	native, _ := t.Native.(*node)
	if native != nil && native.typ.Kind != t.Kind {
		native = nil
	}
	switch {
	case shape.IsStruct(t):
		return d.named(t, wish, definition{Type: "record", Doc: t.Doc})
	case t.Kind == record.String && t.Symbols != nil:
		return d.named(t, wish, definition{Type: "enum", Symbols: t.Symbols})
	case native != nil && native.wire == wireFixed:
		return d.named(t, wish, definition{Type: "fixed", Size: &native.size, LogicalType: native.logical, Precision: t.Precision, Scale: t.Scale})
	case t.Kind == record.Array:
		return definition{Type: "array", Items: d.place(t.Items, wish, nil)}
	case t.Kind == record.Object:
		return definition{Type: "map", Values: d.place(t.Items, wish, nil)}
	case t.Kind == record.Decimal:
		scale := max(t.Scale, 0)
		return definition{Type: "bytes", LogicalType: "decimal", Precision: max(cmp.Or(t.Precision, defaultPrecision), scale), Scale: scale}
	case native != nil && native.logical != "":
		return definition{Type: wireNames[native.wire], LogicalType: native.logical}
	}
	return scalar(t)
}

func scalar(t *record.Type) any {
	units := map[time.Duration]string{time.Microsecond: "micros", time.Nanosecond: "nanos"}
	switch narrow := t.Bits != 0 && t.Bits <= 32; {
	case t.Kind == record.Bool:
		return "boolean"
	case t.Kind == record.Int && narrow:
		return "int"
	case t.Kind == record.Int:
		return "long"
	case t.Kind == record.Float && narrow:
		return "float"
	case t.Kind == record.Float || t.Kind == record.Number:
		return "double"
	case t.Kind == record.String:
		return "string"
	case t.Kind == record.Bytes:
		return "bytes"
	case t.Kind == record.Date:
		return definition{Type: "int", LogicalType: "date"}
	case t.Kind == record.Time && units[t.Unit] == "":
		return definition{Type: "int", LogicalType: "time-millis"}
	case t.Kind == record.Time:
		return definition{Type: "long", LogicalType: "time-micros"}
	case t.Kind == record.Timestamp:
		return definition{Type: "long", LogicalType: "timestamp-" + cmp.Or(units[t.Unit], "millis")}
	}
	return definition{Type: "string", LogicalType: jsonLogicalType}
}

// named defines a type at its first use, and refers to it afterwards.
func (d *deriver) named(t *record.Type, wish string, def definition) any {
	if wish = shape.Qualified(cmp.Or(t.Name, wish)); slices.Contains(wireNames, wish[strings.LastIndex(wish, ".")+1:]) {
		wish += "_"
	}
	name, isNew := d.names.Of(t, wish)
	if !isNew {
		return name
	}
	dot := strings.LastIndex(name, ".")
	def.Name, def.Namespace = name[dot+1:], new(name[:max(dot, 0)])
	if def.Type != "record" {
		return def
	}
	d.err = cmp.Or(d.err, shape.CheckFields(t))
	fields := make([]fieldDefinition, len(t.Fields))
	for i, f := range t.Fields {
		fallback, id := defaultOf(f.Type), shape.Identifier(f.Name)
		fields[i] = fieldDefinition{Name: id, Type: d.place(f.Type, name+"_"+id, fallback)}
		if f.Type.Name == "" {
			fields[i].Doc = f.Type.Doc
		}
		if fallback != nil || f.Type.Optional {
			fields[i].Default = &fallback
		}
	}
	def.Fields = &fields
	return def
}

// defaultOf gives the JSON of a default that is a scalar or empty, and otherwise nil.
func defaultOf(t *record.Type) any {
	v := t.Default
	if native, ok := t.Native.(*node); v == nil || v.Kind != t.Kind || len(v.Members) > 0 || ok && native.wire == wireFixed {
		return nil
	}
	switch v.Kind {
	case record.Bool:
		return v.Int != 0
	case record.Int:
		return v.Int
	case record.Float:
		if !math.IsNaN(v.Float) && !math.IsInf(v.Float, 0) {
			return v.Float
		}
	case record.String:
		return string(v.Text)
	case record.Bytes:
		return latin1(v.Text)
	case record.Decimal:
		if unscaled, err := coerce.Unscaled(v, max(t.Scale, 0)); err == nil {
			return latin1(coerce.TwosComplement(unscaled))
		}
	case record.Date, record.Time, record.Timestamp:
		if ticks, err := coerce.Ticks(v, t); err == nil {
			return ticks
		}
	case record.Array:
		return []any{}
	case record.Object:
		return struct{}{}
	}
	return nil
}

// latin1 spells bytes as Avro's JSON does.
func latin1(data []byte) string {
	chars := make([]rune, len(data))
	for i, b := range data {
		chars[i] = rune(b)
	}
	return string(chars)
}
