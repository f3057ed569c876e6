package protobuf

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"sluice/app/internal/format/schema"
	"sluice/app/internal/format/shape"
	"sluice/app/internal/record"
)

type imported struct{ name, path string }

var (
	logicalTypes = map[record.Kind]imported{
		record.Timestamp: {"google.protobuf.Timestamp", "google/protobuf/timestamp.proto"},
		record.Date:      {"google.type.Date", "google/type/date.proto"},
		record.Time:      {"google.type.TimeOfDay", "google/type/timeofday.proto"},
		record.Decimal:   {"confluent.type.Decimal", "confluent/type/decimal.proto"},
	}
	anyValue = imported{valueName, "google/protobuf/struct.proto"}
)

// deriver writes every message at the top of one file, the root first.
type deriver struct {
	pkg      string
	names    shape.Names
	messages []string
	imports  map[string]bool
	// earlier are the messages of the latest version, by their last name.
	earlier map[string]*message
	err     error
}

func derive(t *record.Type, latest schema.Schema) (string, error) {
	d, name := deriver{imports: map[string]bool{}, earlier: map[string]*message{}}, schema.DefaultName
	if root, ok := latest.(*message); ok {
		name = root.typ.Name
		for _, full := range slices.Sorted(maps.Keys(root.file.messages)) {
			d.earlier[string(full.Name())] = root.file.messages[full]
		}
	}
	if !shape.IsStruct(t) {
		t = wrapper(t)
	}
	full := protoreflect.FullName(shape.Qualified(cmp.Or(t.Name, name)))
	d.pkg = string(full.Parent())
	d.message(t, string(full.Name()))

	text := "syntax = \"proto3\";\n"
	if d.pkg != "" {
		text += "package " + d.pkg + ";\n"
	}
	for _, path := range slices.Sorted(maps.Keys(d.imports)) {
		text += "import \"" + path + "\";\n"
	}
	return text + strings.Join(d.messages, ""), d.err
}

func wrapper(t *record.Type) *record.Type {
	return &record.Type{Kind: record.Object, Fields: []record.Field{{Name: "value", Type: t}}}
}

// message gives the full name of the message for a struct.
func (d *deriver) message(t *record.Type, wish string) string {
	if t.Name != "" {
		wish = string(protoreflect.FullName(shape.Qualified(t.Name)).Name())
	}
	name, isNew := d.names.Of(t, wish)
	if isNew {
		place := len(d.messages)
		d.messages = append(d.messages, "")
		body := d.body(t, name)
		d.messages[place] = "\nmessage " + name + " {\n" + body + "}\n"
	}
	return "." + strings.TrimPrefix(d.pkg+"."+name, ".")
}

func (d *deriver) body(t *record.Type, name string) string {
	d.err = cmp.Or(d.err, shape.CheckFields(t))
	before := d.earlier[name]
	if source, ok := t.Native.(*message); ok && before == nil {
		before = source
	}
	numbers := newNumbering(before)
	var body strings.Builder
	for _, f := range t.Fields {
		if isUnknown(f.Type) || f.Type.Kind == record.Array && isUnknown(f.Type.Items) {
			continue
		}
		id := shape.Identifier(f.Name)
		label, typ := d.field(f.Type, name+"_"+id)
		fmt.Fprintf(&body, "  %s%s %s = %d%s;\n", label, typ, id, numbers.of(id, label == "repeated ", typ), d.options(f.Type))
	}
	return body.String() + numbers.reserved()
}

// isUnknown reports whether only nulls have been seen, which tell no type.
func isUnknown(t *record.Type) bool { return t.Kind == record.Null && t.Choices == nil && !t.Open }

func (d *deriver) options(t *record.Type) string {
	if t.Kind != record.Decimal {
		return ""
	}
	d.imports["confluent/meta.proto"] = true
	return fmt.Sprintf(` [(.confluent.field_meta) = {params: [{key: "scale", value: "%d"}]}]`, t.Scale)
}

func (d *deriver) field(t *record.Type, wish string) (label, typ string) {
	switch {
	case t.Kind == record.Array:
		return "repeated ", d.item(t.Items, wish)
	case t.Items != nil:
		key := "string"
		if t.Keys != nil && (t.Keys.Kind == record.Int || t.Keys.Kind == record.Bool) {
			key = d.item(t.Keys, wish)
		}
		return "", "map<" + key + ", " + d.item(t.Items, wish) + ">"
	}
	if typ = d.item(t, wish); t.Optional && !strings.HasPrefix(typ, ".") {
		label = "optional "
	}
	return label, typ
}

func (d *deriver) item(t *record.Type, wish string) string {
	if kind, ok := t.Native.(protoreflect.Kind); ok && t.Kind == record.Int {
		return kind.String()
	}
	switch narrow := t.Bits != 0 && t.Bits <= 32; {
	case t.Items != nil:
		return d.message(wrapper(t), wish)
	case t.Kind == record.Object:
		return d.message(t, wish)
	case t.Kind == record.Bool:
		return "bool"
	case t.Kind == record.Int && narrow:
		return "int32"
	case t.Kind == record.Int:
		return "int64"
	case t.Kind == record.Float && narrow:
		return "float"
	case t.Kind == record.Float || t.Kind == record.Number:
		return "double"
	case t.Kind == record.String:
		return "string"
	case t.Kind == record.Bytes:
		return "bytes"
	}
	known := cmp.Or(logicalTypes[t.Kind], anyValue)
	d.imports[known.path] = true
	return "." + known.name
}

// numbering keeps each field's number from the version before, as readers go by numbers alone.
// A field that is new, or has a new type, gets one that was never in use.
type numbering struct {
	before *message
	// spent are the numbers that no field of the new version has.
	spent [][2]protowire.Number
	last  protowire.Number
}

func newNumbering(before *message) *numbering {
	n := &numbering{before: before}
	if before == nil {
		return n
	}
	for _, f := range before.fields {
		n.spent = append(n.spent, [2]protowire.Number{f.descriptor.Number(), f.descriptor.Number()})
	}
	for i := range before.descriptor.ReservedRanges().Len() {
		r := before.descriptor.ReservedRanges().Get(i)
		n.spent = append(n.spent, [2]protowire.Number{r[0], r[1] - 1})
	}
	return n
}

func (n *numbering) of(name string, repeated bool, typ string) protowire.Number {
	if n.before != nil {
		if f := n.before.descriptor.Fields().ByName(protoreflect.Name(name)); f != nil && f.IsList() == repeated && wireName(f) == lastNames(typ) {
			n.spent = slices.DeleteFunc(n.spent, func(r [2]protowire.Number) bool { return r[0] == f.Number() })
			return f.Number()
		}
	}
	for n.last++; n.isTaken(n.last); n.last++ {
		for _, r := range n.spent {
			if n.last >= r[0] && n.last <= r[1] {
				n.last = r[1]
			}
		}
	}
	return n.last
}

func (n *numbering) isTaken(number protowire.Number) bool {
	return number >= protowire.FirstReservedNumber && number <= protowire.LastReservedNumber ||
		n.before != nil && (n.before.descriptor.Fields().ByNumber(number) != nil || n.before.descriptor.ReservedRanges().Has(number))
}

func (n *numbering) reserved() (text string) {
	slices.SortFunc(n.spent, func(a, b [2]protowire.Number) int { return cmp.Compare(a[0], b[0]) })
	for _, r := range n.spent {
		if text += "  reserved " + strconv.Itoa(int(r[0])); r[1] > r[0] {
			text += " to " + strconv.Itoa(int(r[1]))
		}
		text += ";\n"
	}
	return text
}

// wireName spells a field's type as lastNames does.
func wireName(d protoreflect.FieldDescriptor) string {
	switch {
	case d.IsMap():
		return "map<" + wireName(d.MapKey()) + ", " + wireName(d.MapValue()) + ">"
	case d.Kind() == protoreflect.MessageKind:
		return string(d.Message().Name())
	}
	return d.Kind().String()
}

// lastNames drops the package from a type's text.
func lastNames(typ string) string {
	if first := strings.Index(typ, "."); first >= 0 {
		return typ[:first] + typ[strings.LastIndex(typ, ".")+1:]
	}
	return typ
}
