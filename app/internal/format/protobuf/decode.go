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
	"google.golang.org/protobuf/reflect/protoreflect"

	"sluice/app/internal/format/coerce"
	"sluice/app/internal/format/json"
	"sluice/app/internal/record"
)

var (
	errText     = errors.New("is a string that is not UTF-8")
	errRequired = errors.New("is missing, but the schema requires it")
)

// reader goes from the wire straight to values. Through the library's dynamic messages that takes many times as long.
type reader struct {
	memory *record.Memory
	budget coerce.Budget
}

func (m *message) Decode(data []byte, memory *record.Memory) (record.Value, error) {
	r, v := reader{memory, coerce.NewBudget(len(data), m.file.fields)}, record.Value{Type: m.typ}
	err := r.message(&v, data, nil, m, 0)
	return v, coerce.Malformed("protobuf", err)
}

// message fills v, whose Type is set. The Text of each of later is a further mention, which is merged in.
func (r *reader) message(v *record.Value, data []byte, later []record.Member, m *message, depth int) error {
	if m.special != nil {
		return r.wellKnown(v, data, later, m, depth)
	}
	if err := r.budget.Spend(int64(len(m.fields)), depth); err != nil {
		return err
	}
	v.Kind, v.Members = record.Object, r.memory.Members(len(m.fields))[:len(m.fields)]
	return r.fields(v.Members, data, later, m, depth)
}

// fields fills a member for each field. One is null until the data has named it.
func (r *reader) fields(members []record.Member, data []byte, later []record.Member, m *message, depth int) error {
	for i := range members {
		members[i] = record.Member{Name: m.fields[i].name, Value: record.Value{Type: m.fields[i].typ}}
	}
	for at := 0; len(data)+len(later) > 0; at++ {
		if len(data) == 0 {
			data, later = later[0].Text, later[1:]
			continue
		}
		number, wire, tagSize := protowire.ConsumeTag(data)
		if tagSize < 0 {
			return m.damaged(tagSize)
		}
		got, size := consume(data[tagSize:], number, wire)
		if size < 0 {
			return m.damaged(size)
		}
		data = data[tagSize+size:]
		if at >= len(m.fields) || m.fields[at].number != number {
			at = m.place(number)
		}
		if at < 0 || !m.fields[at].takes(wire) {
			return fmt.Errorf("has a field number %d that the schema lacks or gives another type; use the producer's schema", number)
		}
		f := &m.fields[at]
		for _, rival := range f.rivals {
			members[rival].Value = record.Value{Type: m.fields[rival].typ}
		}
		if err := r.occurrence(&members[at].Value, got, wire, f, depth+1); err != nil {
			return coerce.In(f.name, err)
		}
	}
	for i := range members {
		if err := r.finish(&members[i].Value, &m.fields[i], depth+1); err != nil {
			return coerce.In(m.fields[i].name, err)
		}
	}
	return nil
}

func (m *message) damaged(code int) error {
	return fmt.Errorf("is not a %s: %w", m.descriptor.FullName(), protowire.ParseError(code))
}

// payload is what follows a tag.
type payload struct {
	bits  uint64
	bytes []byte
}

// consume gives a negative size for data that is not valid.
func consume(data []byte, number protowire.Number, wire protowire.Type) (p payload, size int) {
	switch wire {
	case protowire.VarintType:
		p.bits, size = protowire.ConsumeVarint(data)
	case protowire.BytesType:
		p.bytes, size = protowire.ConsumeBytes(data)
	case protowire.Fixed64Type:
		p.bits, size = protowire.ConsumeFixed64(data)
	case protowire.Fixed32Type:
		var bits uint32
		bits, size = protowire.ConsumeFixed32(data)
		p.bits = uint64(bits)
	case protowire.StartGroupType:
		p.bytes, size = protowire.ConsumeGroup(number, data)
	default:
		size = protowire.ConsumeFieldValue(number, wire, data)
	}
	p.bytes = slices.Clip(p.bytes)
	return p, size
}

// occurrence takes one mention of a field. A message's are kept for finish to merge: joining their bytes
// would copy them again at each level.
func (r *reader) occurrence(v *record.Value, p payload, wire protowire.Type, f *field, depth int) error {
	switch {
	case f.entry != nil:
		return r.entry(v, p.bytes, f, depth)
	case f.list && wire != f.wire: // packed
		for data := p.bytes; len(data) > 0; {
			item, size := consume(data, f.number, f.wire)
			if size < 0 {
				return fmt.Errorf("is not a list of its type: %w", protowire.ParseError(size))
			}
			if err := r.occurrence(v, item, f.wire, f, depth); err != nil {
				return err
			}
			data = data[size:]
		}
		return nil
	case f.list:
		member, err := r.add(v, depth)
		if err != nil {
			return err
		}
		return r.item(&member.Value, p, f, depth+1)
	case f.message == nil:
		return r.item(v, p, f, depth)
	case v.Kind == record.Null:
		v.Kind, v.Text = record.Bytes, p.bytes
	default:
		mention, err := r.add(v, depth)
		if err != nil {
			return err
		}
		mention.Text = p.bytes
	}
	return nil
}

func (r *reader) add(v *record.Value, depth int) (*record.Member, error) {
	if err := r.budget.Spend(1, depth); err != nil {
		return nil, err
	}
	if count := len(v.Members); count == cap(v.Members) {
		v.Members = append(r.memory.Members(max(2*count, 2)), v.Members...)
	}
	v.Members = append(v.Members, record.Member{})
	return &v.Members[len(v.Members)-1], nil
}

func (r *reader) entry(v *record.Value, data []byte, f *field, depth int) error {
	var pair [2]record.Member
	member, err := r.add(v, depth)
	if err == nil {
		err = r.fields(pair[:], data, nil, f.entry, depth)
	}
	if err != nil {
		return err
	}
	if member.Name, member.Value = pair[0].Text, pair[1].Value; pair[0].Kind != record.String {
		member.Name = json.AppendText(r.memory.Text(len("-9223372036854775808")), &pair[0].Value)
	}
	return nil
}

func (r *reader) finish(v *record.Value, f *field, depth int) error {
	switch isSet := v.Kind != record.Null; {
	case f.entry != nil:
		// A map has no order, and a replay must give the same bytes.
		v.Kind, v.Members = record.Object, json.Distinct(v.Members)
		slices.SortFunc(v.Members, func(a, b record.Member) int { return bytes.Compare(a.Name, b.Name) })
	case f.list:
		v.Kind = record.Array
	case !isSet && f.required:
		return errRequired
	case isSet && f.message != nil:
		first, later := v.Text, v.Members
		*v = record.Value{Kind: f.item.Kind, Type: f.item}
		return r.message(v, first, later, f.message, depth)
	case !isSet && !f.nullable:
		return r.item(v, payload{}, f, depth)
	}
	return nil
}

func (r *reader) item(v *record.Value, p payload, f *field, depth int) error {
	*v = record.Value{Kind: f.item.Kind, Type: f.item}
	switch f.kind {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return r.message(v, p.bytes, nil, f.message, depth)
	case protoreflect.StringKind, protoreflect.BytesKind:
		if v.Text = p.bytes; v.Kind == record.String && !utf8.Valid(v.Text) {
			return errText
		}
	case protoreflect.BoolKind:
		v.Int = int64(min(p.bits, 1))
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		v.Int = int64(int32(p.bits))
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		v.Int = int64(uint32(p.bits))
	case protoreflect.Sint32Kind:
		v.Int = protowire.DecodeZigZag(p.bits & math.MaxUint32)
	case protoreflect.Sint64Kind:
		v.Int = protowire.DecodeZigZag(p.bits)
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		v.Int = int64(p.bits)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		if v.Int = int64(p.bits); v.Int < 0 {
			v.Kind, v.Int, v.Text = record.Decimal, 0, strconv.AppendUint(nil, p.bits, 10)
		}
	case protoreflect.FloatKind:
		v.Float = float64(math.Float32frombits(uint32(p.bits)))
	case protoreflect.DoubleKind:
		v.Float = math.Float64frombits(p.bits)
	case protoreflect.EnumKind:
		if known := f.enum.Values().ByNumber(protoreflect.EnumNumber(p.bits)); known != nil {
			v.Text = append(r.memory.Text(len(known.Name())), known.Name()...)
		} else {
			v.Text = strconv.AppendInt(nil, int64(int32(p.bits)), 10)
		}
	}
	return nil
}
