package protobuf

import (
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"sluice/app/internal/format/shape"
	"sluice/app/internal/record"
)

func (f *file) message(d protoreflect.MessageDescriptor) *message {
	if m := f.messages[d.FullName()]; m != nil {
		return m
	}
	count := d.Fields().Len()
	m := &message{file: f, descriptor: d, fields: make([]field, count), index: shape.Index{}, special: wellKnownOf(d)}
	m.typ = &record.Type{Kind: record.Object, Name: string(d.FullName()), Fields: make([]record.Field, count)}
	if m.isOwn() {
		m.typ.Native = m
	}
	f.messages[d.FullName()], f.fields = m, f.fields+count
	for i := range count {
		fd := d.Fields().Get(i)
		m.fields[i] = f.field(fd)
		m.typ.Fields[i] = record.Field{Name: string(fd.Name()), Type: m.fields[i].typ}
		m.index[fd.JSONName()] = i
	}
	for i, field := range m.fields {
		m.index[string(field.name)] = i
	}
	m.order = writingOrder(m.fields)
	return m
}

func (f *file) field(d protoreflect.FieldDescriptor) field {
	made := field{layout: layoutOf(d), name: []byte(d.Name()), descriptor: d}
	item := itemOf(d)
	t := scalarType(item)
	if item.Message() != nil {
		made.message = f.message(item.Message())
		if t = *made.message.typ; made.message.special != nil {
			t = made.message.special.typeOf(made.message, d)
		}
	}
	made.typ, made.item = &t, &t
	switch {
	case d.IsMap():
		made.typ = &record.Type{Kind: record.Object, Items: &t}
		values := field{layout: layoutOf(item), name: []byte(item.Name()), descriptor: item, typ: &t, item: &t, message: made.message}
		made.entry = &message{descriptor: d.Message(), fields: []field{f.field(d.MapKey()), values}}
		if d.MapKey().Kind() != protoreflect.StringKind {
			made.typ.Keys = new(scalarType(d.MapKey()))
		}
	case d.IsList():
		made.typ = &record.Type{Kind: record.Array, Items: &t}
	default:
		t.Optional = d.HasPresence() && d.Cardinality() != protoreflect.Required
	}
	return made
}

// scalarType keeps the wire's kind in Native, for a schema that is derived later.
func scalarType(d protoreflect.FieldDescriptor) record.Type {
	t := record.Type{Kind: record.Int, Bits: 64, Native: d.Kind()}
	switch d.Kind() {
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		t.Bits = 32
	case protoreflect.FloatKind:
		t.Kind, t.Bits = record.Float, 32
	case protoreflect.DoubleKind:
		t.Kind = record.Float
	case protoreflect.BoolKind:
		t.Kind, t.Bits = record.Bool, 0
	case protoreflect.BytesKind:
		t.Kind, t.Bits = record.Bytes, 0
	case protoreflect.StringKind, protoreflect.EnumKind:
		t.Kind, t.Bits, t.Native = record.String, 0, nil
	}
	return t
}

// defaultScale is that of a decimal field that declares none, when its values go into another schema.
const defaultScale = 18

// declaredScale reads the option in which Confluent's converter notes a decimal's scale.
func declaredScale(d protoreflect.FieldDescriptor) int {
	scale := defaultScale
	proto.RangeExtensions(d.Options(), func(extension protoreflect.ExtensionType, _ any) bool {
		option := extension.TypeDescriptor()
		if option.FullName() != "confluent.field_meta" || option.Message() == nil || option.IsList() {
			return true
		}
		params := option.Message().Fields().ByName("params")
		if params != nil && params.IsMap() && params.MapKey().Kind() == protoreflect.StringKind {
			text := d.Options().ProtoReflect().Get(option).Message().Get(params).Map().Get(protoreflect.ValueOfString("scale").MapKey())
			if n, err := strconv.Atoi(text.String()); err == nil {
				scale = n
			}
		}
		return false
	})
	return scale
}
