package protobuf

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"sluice/app/internal/format/coerce"
	"sluice/app/internal/format/json"
	"sluice/app/internal/record"
)

// Append writes the bytes of the library's deterministic encoding, since equal keys must give equal bytes.
func (m *message) Append(to []byte, v *record.Value) ([]byte, error) {
	// A message with no field set has no bytes, but must not turn into a tombstone.
	if to == nil {
		to = []byte{}
	}
	longer, err := appendMessage(to, v, m, 0)
	if err != nil {
		return to, coerce.Malformed("protobuf", err)
	}
	return longer, nil
}

func appendMessage(to []byte, v *record.Value, m *message, depth int) ([]byte, error) {
	isMap := v.Type != nil && v.Type.Items != nil
	switch {
	case depth >= record.MaxDepth:
		return to, coerce.ErrDepth
	case m.special != nil:
		return appendWellKnown(to, v, m, depth)
	case len(m.fields) == 1 && v.Kind != record.Null && (v.Kind != record.Object || isMap && m.fields[0].entry != nil):
		// Protobuf has no bare values, and no lists of lists: a message of one field stands in.
		return appendField(to, v, &m.fields[0], depth+1)
	case v.Kind != record.Object:
		return to, coerce.Mismatch(v, record.Object)
	}
	var room [32]*record.Value
	places := slices.Grow(room[:0], len(m.fields))[:len(m.fields)]
	if err := m.index.Arrange(v, places); err != nil {
		return to, err
	}
	return appendFields(to, places, m, depth)
}

func appendFields(to []byte, places []*record.Value, m *message, depth int) (_ []byte, err error) {
	isSet := func(i int) bool { return places[i] != nil && places[i].Kind != record.Null }
	for _, i := range m.order {
		f := &m.fields[i]
		if !isSet(i) {
			if f.required {
				return to, coerce.In(f.name, errRequired)
			}
			continue
		}
		if rival := slices.IndexFunc(f.rivals, isSet); rival >= 0 {
			return to, coerce.In(f.name, fmt.Errorf("is set together with %s, but they share a oneof", m.fields[f.rivals[rival]].name))
		}
		if to, err = appendField(to, places[i], f, depth+1); err != nil {
			return to, coerce.In(f.name, err)
		}
	}
	return to, nil
}

func appendField(to []byte, v *record.Value, f *field, depth int) (_ []byte, err error) {
	switch {
	case !f.list && f.entry == nil:
		return appendItem(to, v, f, depth)
	case v.Kind != f.typ.Kind:
		return to, coerce.Mismatch(v, f.typ.Kind)
	case f.entry != nil:
		return appendMap(to, v, f, depth)
	case f.packed && len(v.Members) > 0:
		to, start := openLength(to, f.number)
		for i := 0; i < len(v.Members) && err == nil; i++ {
			var p payload
			p, err = scalar(&v.Members[i].Value, f)
			to = p.append(to, f.wire)
		}
		return closeLength(to, start), err
	}
	for i := 0; i < len(v.Members) && err == nil; i++ {
		to, err = appendItem(to, &v.Members[i].Value, f, depth+1)
	}
	return to, err
}

// openLength begins a field whose length is not known yet, and leaves one byte for that.
func openLength(to []byte, number protowire.Number) (_ []byte, start int) {
	to = append(protowire.AppendTag(to, number, protowire.BytesType), 0)
	return to, len(to)
}

func closeLength(to []byte, start int) []byte {
	length := uint64(len(to) - start)
	if more := protowire.SizeVarint(length) - 1; more > 0 {
		to = append(to, make([]byte, more)...)
		copy(to[start+more:], to[start:])
	}
	protowire.AppendVarint(to[:start-1], length)
	return to
}

// appendMap orders the entries by their keys. Of two spellings of one key the last counts.
func appendMap(to []byte, v *record.Value, f *field, depth int) (_ []byte, err error) {
	type entry struct {
		key   payload
		rank  uint64
		value *record.Value
	}
	keys, values := &f.entry.fields[0], &f.entry.fields[1]
	entries := make([]entry, len(v.Members))
	for i := range entries {
		e, m := &entries[i], &v.Members[i]
		if e.value, e.key.bytes = &m.Value, m.Name; keys.kind != protoreflect.StringKind {
			if e.key, e.rank, err = numericKey(m.Name, keys); err != nil {
				return to, errors.New("has a key that is not of its type in the schema")
			}
		}
	}
	compare := func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), bytes.Compare(a.key.bytes, b.key.bytes))
	}
	slices.SortStableFunc(entries, compare)
	for i, e := range entries {
		if i+1 < len(entries) && compare(e, entries[i+1]) == 0 {
			continue
		}
		var start int
		to, start = openLength(to, f.number)
		to = e.key.append(protowire.AppendTag(to, keys.number, keys.wire), keys.wire)
		if to, err = appendItem(to, e.value, values, depth+1); err != nil {
			return to, err
		}
		to = closeLength(to, start)
	}
	return to, nil
}

// numericKey also gives a rank that sorts as the number does.
func numericKey(name []byte, f *field) (p payload, rank uint64, err error) {
	key, err := json.Parse(name)
	if err == nil {
		p, err = scalar(&key, f)
	}
	switch f.kind {
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		return p, uint64(protowire.DecodeZigZag(p.bits)) + 1<<63, err
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return p, p.bits, err
	}
	return p, p.bits + 1<<63, err
}

func appendItem(to []byte, v *record.Value, f *field, depth int) (_ []byte, err error) {
	switch f.kind {
	case protoreflect.MessageKind:
		to, start := openLength(to, f.number)
		to, err = appendMessage(to, v, f.message, depth)
		return closeLength(to, start), err
	case protoreflect.GroupKind:
		to, err = appendMessage(protowire.AppendTag(to, f.number, f.wire), v, f.message, depth)
		return protowire.AppendTag(to, f.number, protowire.EndGroupType), err
	}
	p, err := scalar(v, f)
	if f.omitsZero && p.bits == 0 && len(p.bytes) == 0 {
		return to, err
	}
	return p.append(protowire.AppendTag(to, f.number, f.wire), f.wire), err
}

func (p payload) append(to []byte, wire protowire.Type) []byte {
	switch wire {
	case protowire.VarintType:
		return protowire.AppendVarint(to, p.bits)
	case protowire.Fixed32Type:
		return protowire.AppendFixed32(to, uint32(p.bits))
	case protowire.Fixed64Type:
		return protowire.AppendFixed64(to, p.bits)
	}
	return protowire.AppendBytes(to, p.bytes)
}

func scalar(v *record.Value, f *field) (payload, error) {
	switch f.kind {
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind, protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		n, err := coerce.Int(v, f.item.Bits)
		return payload{bits: uint64(n)}, err
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		n, err := coerce.Int(v, f.item.Bits)
		return payload{bits: protowire.EncodeZigZag(n)}, err
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		n, err := coerce.Uint(v, 32)
		return payload{bits: n}, err
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		n, err := coerce.Uint(v, 64)
		return payload{bits: n}, err
	case protoreflect.FloatKind:
		n, err := coerce.Float(v, 32)
		return payload{bits: uint64(math.Float32bits(float32(n)))}, err
	case protoreflect.DoubleKind:
		n, err := coerce.Float(v, 64)
		return payload{bits: math.Float64bits(n)}, err
	case protoreflect.BytesKind:
		data, err := coerce.Bytes(v)
		return payload{bytes: data}, err
	case protoreflect.EnumKind:
		n, err := enum(v, f.enum)
		return payload{bits: uint64(n)}, err
	case protoreflect.BoolKind:
		return payload{bits: protowire.EncodeBool(v.Int != 0)}, expect(v, record.Bool)
	}
	return payload{bytes: v.Text}, expect(v, record.String)
}

func expect(v *record.Value, kind record.Kind) error {
	if v.Kind != kind {
		return coerce.Mismatch(v, kind)
	}
	return nil
}

// enum takes a name or a number. The number may be in a string, which is how one without a name is read.
func enum(v *record.Value, d protoreflect.EnumDescriptor) (int64, error) {
	if v.Kind == record.String {
		if known := d.Values().ByName(protoreflect.Name(v.Text)); known != nil {
			return int64(known.Number()), nil
		}
		v = &record.Value{Kind: record.Number, Text: v.Text}
	}
	n, err := coerce.Int(v, 32)
	if err != nil || d.IsClosed() && d.Values().ByNumber(protoreflect.EnumNumber(n)) == nil {
		return 0, coerce.ErrSymbol
	}
	return n, nil
}
