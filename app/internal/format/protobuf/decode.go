package protobuf

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"sluice/app/internal/format/coerce"
	"sluice/app/internal/record"
)

var (
	unmarshal = proto.UnmarshalOptions{RecursionLimit: record.MaxDepth, Resolver: new(protoregistry.Types)}
	errText   = errors.New("is a string that is not UTF-8")
)

type reader struct {
	memory *record.Memory
	budget coerce.Budget
}

func (m *message) Decode(data []byte, memory *record.Memory) (record.Value, error) {
	from := dynamicpb.NewMessage(m.descriptor)
	if err := unmarshal.Unmarshal(data, from); err != nil {
		return record.Value{}, record.Malformedf("protobuf: the data is not a %s: %w", m.descriptor.FullName(), err)
	}
	r, v := reader{memory, coerce.NewBudget(len(data), m.file.fields)}, record.Value{Type: m.typ}
	err := r.message(&v, from, m, 0)
	return v, coerce.Malformed("protobuf", err)
}

// message fills v, whose Type is set.
func (r *reader) message(v *record.Value, from protoreflect.Message, m *message, depth int) error {
	if unknown := from.GetUnknown(); len(unknown) > 0 {
		number, _, _ := protowire.ConsumeTag(unknown)
		return fmt.Errorf("has a field number %d that the schema lacks or gives another type; use the producer's schema", number)
	}
	if m.special != nil {
		return r.wellKnown(v, from, m, depth)
	}
	if err := r.open(v, record.Object, len(m.fields), depth); err != nil {
		return err
	}
	for i := range m.fields {
		member, f := &v.Members[i], &m.fields[i]
		if *member = (record.Member{Name: f.name}); f.typ.Optional && !from.Has(f.descriptor) {
			member.Type = f.typ
		} else if err := r.field(&member.Value, from, f, depth+1); err != nil {
			return coerce.In(f.name, err)
		}
	}
	return nil
}

func (r *reader) open(v *record.Value, kind record.Kind, members, depth int) error {
	err := r.budget.Spend(int64(members), depth)
	if err == nil {
		v.Kind, v.Members = kind, r.memory.Members(members)[:members]
	}
	return err
}

func (r *reader) field(v *record.Value, from protoreflect.Message, f *field, depth int) (err error) {
	value := from.Get(f.descriptor)
	*v = record.Value{Type: f.typ}
	switch {
	case f.descriptor.IsList():
		err = r.open(v, record.Array, value.List().Len(), depth)
		for i := 0; i < len(v.Members) && err == nil; i++ {
			v.Members[i].Name = nil
			err = r.item(&v.Members[i].Value, value.List().Get(i), f, depth+1)
		}
	case f.descriptor.IsMap():
		if err = r.open(v, record.Object, value.Map().Len(), depth); err != nil {
			return err
		}
		v.Members = v.Members[:0]
		value.Map().Range(func(key protoreflect.MapKey, item protoreflect.Value) bool {
			v.Members = append(v.Members, record.Member{Name: []byte(key.String())})
			if err = errText; utf8.ValidString(key.String()) {
				err = r.item(&v.Members[len(v.Members)-1].Value, item, f, depth+1)
			}
			return err == nil
		})
		// A map has no order, and a replay must give the same bytes.
		slices.SortFunc(v.Members, func(a, b record.Member) int { return bytes.Compare(a.Name, b.Name) })
	default:
		err = r.item(v, value, f, depth)
	}
	return err
}

func (r *reader) item(v *record.Value, from protoreflect.Value, f *field, depth int) error {
	*v = record.Value{Kind: f.item.Kind, Type: f.item}
	switch value := from.Interface().(type) {
	case protoreflect.Message:
		return r.message(v, value, f.message, depth)
	case bool:
		if value {
			v.Int = 1
		}
	case int32, int64:
		v.Int = from.Int()
	case uint32, uint64:
		if v.Int = int64(from.Uint()); from.Uint() > math.MaxInt64 {
			v.Kind, v.Int, v.Text = record.Decimal, 0, strconv.AppendUint(nil, from.Uint(), 10)
		}
	case float32, float64:
		v.Float = from.Float()
	case []byte:
		v.Text = value
	case string:
		if v.Text = append(r.memory.Text(len(value)), value...); !utf8.Valid(v.Text) {
			return errText
		}
	case protoreflect.EnumNumber:
		name := strconv.Itoa(int(value))
		if known := itemOf(f.descriptor).Enum().Values().ByNumber(value); known != nil {
			name = string(known.Name())
		}
		v.Text = append(r.memory.Text(len(name)), name...)
	}
	return nil
}

// itemOf gives the descriptor of a map's values, or else d.
func itemOf(d protoreflect.FieldDescriptor) protoreflect.FieldDescriptor {
	if d.IsMap() {
		return d.MapValue()
	}
	return d
}
