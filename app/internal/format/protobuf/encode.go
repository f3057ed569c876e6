package protobuf

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"sluice/app/internal/format/coerce"
	"sluice/app/internal/format/json"
	"sluice/app/internal/record"
)

// Equal keys must give equal bytes.
var marshal = proto.MarshalOptions{Deterministic: true}

func (m *message) Append(to []byte, v *record.Value) ([]byte, error) {
	filled := dynamicpb.NewMessage(m.descriptor)
	if err := setMessage(filled, v, m, 0); err != nil {
		return to, coerce.Malformed("protobuf", err)
	}
	// A message with no field set has no bytes, but must not turn into a tombstone.
	if to == nil {
		to = []byte{}
	}
	longer, err := marshal.MarshalAppend(to, filled)
	if err != nil {
		return to, record.Malformedf("protobuf: %w", err)
	}
	return longer, nil
}

func setMessage(to protoreflect.Message, v *record.Value, m *message, depth int) error {
	isMap := v.Type != nil && v.Type.Items != nil
	switch {
	case depth >= record.MaxDepth:
		return coerce.ErrDepth
	case m.special != nil:
		return setWellKnown(to, v, m, depth)
	case len(m.fields) == 1 && v.Kind != record.Null && (v.Kind != record.Object || isMap && m.fields[0].descriptor.IsMap()):
		// Protobuf has no bare values, and no lists of lists: a message of one field stands in.
		return setField(to, v, &m.fields[0], depth+1)
	case v.Kind != record.Object:
		return coerce.Mismatch(v, record.Object)
	}
	places := make([]*record.Value, len(m.fields))
	if err := m.index.Arrange(v, places); err != nil {
		return err
	}
	for i, member := range places {
		f := &m.fields[i]
		if member == nil || member.Kind == record.Null {
			continue
		}
		if oneof := f.descriptor.ContainingOneof(); oneof != nil && to.WhichOneof(oneof) != nil {
			return coerce.In(f.name, fmt.Errorf("is set together with %s, but they share a oneof", to.WhichOneof(oneof).Name()))
		}
		if err := setField(to, member, f, depth+1); err != nil {
			return coerce.In(f.name, err)
		}
	}
	return nil
}

func setField(to protoreflect.Message, v *record.Value, f *field, depth int) error {
	d := f.descriptor
	if !d.IsList() && !d.IsMap() {
		value, err := item(v, f, depth)
		if err == nil {
			to.Set(d, value)
		}
		return err
	}
	if v.Kind != f.typ.Kind {
		return coerce.Mismatch(v, f.typ.Kind)
	}
	for i := range v.Members {
		m := &v.Members[i]
		value, err := item(&m.Value, f, depth+1)
		if err != nil {
			return err
		}
		if d.IsList() {
			to.Mutable(d).List().Append(value)
			continue
		}
		key, err := mapKey(m.Name, d.MapKey())
		if err != nil {
			return errors.New("has a key that is not of its type in the schema")
		}
		to.Mutable(d).Map().Set(key.MapKey(), value)
	}
	return nil
}

func mapKey(name []byte, d protoreflect.FieldDescriptor) (protoreflect.Value, error) {
	if d.Kind() == protoreflect.StringKind {
		return protoreflect.ValueOfString(string(name)), nil
	}
	key, err := json.Parse(name)
	if err != nil {
		return protoreflect.Value{}, err
	}
	return scalar(&key, d)
}

func item(v *record.Value, f *field, depth int) (protoreflect.Value, error) {
	if f.message == nil {
		return scalar(v, itemOf(f.descriptor))
	}
	filled := dynamicpb.NewMessage(f.message.descriptor)
	return protoreflect.ValueOfMessage(filled), setMessage(filled, v, f.message, depth)
}

func scalar(v *record.Value, d protoreflect.FieldDescriptor) (protoreflect.Value, error) {
	switch d.Kind() {
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		n, err := coerce.Int(v, 32)
		return protoreflect.ValueOfInt32(int32(n)), err
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind:
		n, err := coerce.Int(v, 64)
		return protoreflect.ValueOfInt64(n), err
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		n, err := coerce.Uint(v, 32)
		return protoreflect.ValueOfUint32(uint32(n)), err
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		n, err := coerce.Uint(v, 64)
		return protoreflect.ValueOfUint64(n), err
	case protoreflect.FloatKind:
		f, err := coerce.Float(v, 32)
		return protoreflect.ValueOfFloat32(float32(f)), err
	case protoreflect.DoubleKind:
		f, err := coerce.Float(v, 64)
		return protoreflect.ValueOfFloat64(f), err
	case protoreflect.BytesKind:
		data, err := coerce.Bytes(v)
		return protoreflect.ValueOfBytes(data), err
	case protoreflect.EnumKind:
		return enum(v, d.Enum())
	case protoreflect.BoolKind:
		return protoreflect.ValueOfBool(v.Int != 0), expect(v, record.Bool)
	}
	return protoreflect.ValueOfString(string(v.Text)), expect(v, record.String)
}

func expect(v *record.Value, kind record.Kind) error {
	if v.Kind != kind {
		return coerce.Mismatch(v, kind)
	}
	return nil
}

// enum takes a name or a number. The number may be in a string, which is how one without a name is read.
func enum(v *record.Value, d protoreflect.EnumDescriptor) (protoreflect.Value, error) {
	if v.Kind == record.String {
		if known := d.Values().ByName(protoreflect.Name(v.Text)); known != nil {
			return protoreflect.ValueOfEnum(known.Number()), nil
		}
		v = &record.Value{Kind: record.Number, Text: v.Text}
	}
	n, err := coerce.Int(v, 32)
	if err != nil || d.IsClosed() && d.Values().ByNumber(protoreflect.EnumNumber(n)) == nil {
		return protoreflect.Value{}, coerce.ErrSymbol
	}
	return protoreflect.ValueOfEnum(protoreflect.EnumNumber(n)), nil
}
