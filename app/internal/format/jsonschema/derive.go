package jsonschema

import (
	"cmp"
	"strconv"

	"sluice/app/internal/format/json"
	"sluice/app/internal/format/schema"
	"sluice/app/internal/format/shape"
	"sluice/app/internal/record"
)

// object is a JSON object that keeps its order.
type object []record.Member

func (o object) with(name string, v record.Value) object {
	return append(o, record.Member{Name: []byte(name), Value: v})
}

func (o object) withText(name, value string) object { return o.with(name, text(value)) }

func (o object) value() record.Value { return record.Value{Kind: record.Object, Members: o} }

func text(s string) record.Value { return record.Value{Kind: record.String, Text: []byte(s)} }

func list(items ...record.Value) record.Value {
	v := record.Value{Kind: record.Array}
	for _, item := range items {
		v.Members = append(v.Members, record.Member{Value: item})
	}
	return v
}

type deriver struct {
	names       shape.Names
	definitions object
}

// derive closes each object to other properties: only then does a registry take a new one as compatible.
func derive(t *record.Type, _ schema.Schema) (string, error) {
	var d deriver
	root := object{}.withText("$schema", "http://json-schema.org/draft-07/schema#")
	if shape.IsStruct(t) {
		root = append(root, d.structure(t, schema.DefaultName)...)
	} else {
		bare := *t
		bare.Optional = false
		root = append(root, d.place(&bare, schema.DefaultName)...)
	}
	if d.definitions != nil {
		root = root.with("definitions", d.definitions.value())
	}
	return string(json.Append(nil, new(root.value()))), nil
}

func (d *deriver) place(t *record.Type, wish string) object {
	if t.Kind == record.Null && t.Choices == nil {
		if shape.IsAny(t) {
			return nil
		}
		return object{}.withText("type", "null")
	}
	if !t.Optional && t.Choices == nil {
		return d.bare(t, wish)
	}
	var choices []record.Value
	if t.Optional {
		choices = append(choices, object{}.withText("type", "null").value())
	}
	if t.Choices == nil {
		choices = append(choices, d.bare(t, wish).value())
	}
	for _, choice := range t.Choices {
		choices = append(choices, d.bare(choice, wish).value())
	}
	return object{}.with("anyOf", list(choices...))
}

func (d *deriver) bare(t *record.Type, wish string) object {
	typed := func(word string) object { return object{}.withText("type", word) }
	if t.Native == (counted{}) {
		for title, kind := range connectMoments {
			if kind == t.Kind {
				return typed("integer").withText("title", title)
			}
		}
	}
	for format, kind := range formats {
		if kind == t.Kind {
			return typed("string").withText("format", format)
		}
	}
	switch t.Kind {
	case record.Bool:
		return typed("boolean")
	case record.Int:
		return typed("integer").withText(connectType, "int"+strconv.Itoa(cmp.Or(t.Bits, 64)))
	case record.Float, record.Number:
		return typed("number")
	case record.Decimal:
		return typed("number").withText("title", connectTitle+"Decimal").withText(connectType, "bytes").
			with(connectParameters, object{}.withText("scale", strconv.Itoa(t.Scale)).value())
	case record.Bytes:
		return typed("string").withText("contentEncoding", "base64").withText(connectType, "bytes")
	case record.Array:
		return typed("array").with("items", d.place(t.Items, wish).value())
	case record.Object:
		if t.Items != nil {
			return typed("object").with("additionalProperties", d.place(t.Items, wish).value())
		}
		name, isNew := d.names.Of(t, shape.Qualified(cmp.Or(t.Name, wish)))
		if isNew {
			definition := d.structure(t, name).value()
			d.definitions = d.definitions.with(name, definition)
		}
		return object{}.withText("$ref", "#/definitions/"+name)
	}
	return typed("string")
}

func (d *deriver) structure(t *record.Type, name string) object {
	var properties object
	var required []record.Value
	for _, f := range t.Fields {
		properties = properties.with(f.Name, d.place(f.Type, name+"_"+shape.Identifier(f.Name)).value())
		if !f.Type.Optional {
			required = append(required, text(f.Name))
		}
	}
	o := object{}.withText("type", "object")
	if t.Name != "" {
		o = o.withText("title", t.Name)
	}
	if o = o.with("properties", properties.value()); required != nil {
		o = o.with("required", list(required...))
	}
	return o.with("additionalProperties", record.Value{Kind: record.Bool})
}
