package protobuf

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// layout is how a field lies on the wire. A descriptor would work that out for each record.
type layout struct {
	number protowire.Number
	kind   protoreflect.Kind
	// wire is that of one item.
	wire protowire.Type
	enum protoreflect.EnumDescriptor

	list, packed, required bool
	// nullable says that the field is null if unset, and omitsZero that it is left out if zero.
	nullable, omitsZero bool
	// rivals are the places of the other fields of its oneof.
	rivals []int
}

func layoutOf(d protoreflect.FieldDescriptor) layout {
	l := layout{
		number: d.Number(), kind: d.Kind(), enum: d.Enum(), list: d.IsList(), packed: d.IsPacked(),
		required: d.Cardinality() == protoreflect.Required, nullable: d.HasPresence(), omitsZero: !d.HasPresence() && !d.IsList(),
	}
	if d.ContainingMessage().IsMapEntry() {
		l.nullable, l.omitsZero = false, false
	}
	switch l.kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		l.wire = protowire.BytesType
	case protoreflect.GroupKind:
		l.wire = protowire.StartGroupType
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		l.wire = protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		l.wire = protowire.Fixed64Type
	default:
		l.wire = protowire.VarintType
	}
	if oneof := d.ContainingOneof(); oneof != nil {
		for i := range oneof.Fields().Len() {
			if place := oneof.Fields().Get(i).Index(); place != d.Index() {
				l.rivals = append(l.rivals, place)
			}
		}
	}
	return l
}

// takes allows a list of numbers to be packed or not, whatever its schema says.
func (l *layout) takes(wire protowire.Type) bool {
	return wire == l.wire || l.list && wire == protowire.BytesType && l.kind != protoreflect.GroupKind
}

// place gives -1 for a number that no field has.
func (m *message) place(number protowire.Number) int {
	if d := m.descriptor.Fields().ByNumber(number); d != nil {
		return d.Index()
	}
	return -1
}

// writingOrder is the library's: by number, but with the oneofs last.
func writingOrder(fields []field) (order []int) {
	oneof := func(place int) int {
		if o := fields[place].descriptor.ContainingOneof(); o != nil && !o.IsSynthetic() {
			return o.Index()
		}
		return -1
	}
	for place := range fields {
		order = append(order, place)
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(oneof(a), oneof(b)), cmp.Compare(fields[a].number, fields[b].number))
	})
	return order
}

// itemOf gives the descriptor of a map's values, or else d.
func itemOf(d protoreflect.FieldDescriptor) protoreflect.FieldDescriptor {
	if d.IsMap() {
		return d.MapValue()
	}
	return d
}
