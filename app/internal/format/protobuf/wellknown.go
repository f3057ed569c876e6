package protobuf

import (
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"sluice/app/internal/format/coerce"
	"sluice/app/internal/format/json"
	"sluice/app/internal/record"
)

// wellKnown is a message type that stands for one value.
type wellKnown struct {
	// kind is Null for a wrapper, and for Struct, Value and ListValue.
	kind record.Kind
	// fields are the kinds that its fields must have: a schema may define anything under a well-known name.
	fields []protoreflect.Kind
	isJSON bool
}

const (
	int32Kind   = protoreflect.Int32Kind
	messageKind = protoreflect.MessageKind
	valueName   = "google.protobuf.Value"

	maxWellKnownFields = 6
)

var wellKnowns = map[protoreflect.FullName]*wellKnown{
	"google.protobuf.Timestamp": {kind: record.Timestamp, fields: []protoreflect.Kind{protoreflect.Int64Kind, int32Kind}},
	"google.type.Date":          {kind: record.Date, fields: []protoreflect.Kind{int32Kind, int32Kind, int32Kind}},
	"google.type.TimeOfDay":     {kind: record.Time, fields: []protoreflect.Kind{int32Kind, int32Kind, int32Kind, int32Kind}},
	"confluent.type.Decimal":    {kind: record.Decimal, fields: []protoreflect.Kind{protoreflect.BytesKind, protoreflect.Uint32Kind, int32Kind}},
	"google.protobuf.Struct":    {isJSON: true, fields: []protoreflect.Kind{messageKind}},
	"google.protobuf.ListValue": {isJSON: true, fields: []protoreflect.Kind{messageKind}},
	valueName: {isJSON: true, fields: []protoreflect.Kind{
		protoreflect.EnumKind, protoreflect.DoubleKind, protoreflect.StringKind, protoreflect.BoolKind, messageKind, messageKind,
	}},
}

func wellKnownOf(d protoreflect.MessageDescriptor) *wellKnown {
	var kinds []protoreflect.Kind
	repeated := false
	for i := range d.Fields().Len() {
		f := d.Fields().Get(i)
		kinds, repeated = append(kinds, f.Kind()), repeated || f.Cardinality() == protoreflect.Repeated
	}
	if d.ParentFile().Path() == "google/protobuf/wrappers.proto" && len(kinds) == 1 && !repeated && d.Fields().Get(0).Message() == nil {
		return &wellKnown{}
	}
	known := wellKnowns[d.FullName()]
	if known == nil || !slices.Equal(kinds, known.fields) || repeated && !known.isJSON || d.ParentFile().Path() == rootPath {
		return nil
	}
	return known
}

func (k *wellKnown) typeOf(m *message, use protoreflect.FieldDescriptor) record.Type {
	switch {
	case k.isJSON:
		return record.Type{Open: true, Optional: true}
	case k.kind == record.Null:
		return scalarType(m.descriptor.Fields().Get(0))
	case k.kind == record.Decimal:
		return record.Type{Kind: k.kind, Scale: declaredScale(use)}
	}
	return record.Type{Kind: k.kind, Unit: time.Microsecond}
}

var errMoment = errors.New("is a date or time that is out of range")

// The seconds of 0001-01-01 and 9999-12-31T23:59:59, between which a Timestamp must lie.
const minSeconds, maxSeconds = -62135596800, 253402300799

func (r *reader) wellKnown(v *record.Value, data []byte, later []record.Member, m *message, depth int) (err error) {
	var room [maxWellKnownFields]record.Member
	parts := room[:len(m.fields)]
	if err = r.budget.Spend(0, depth); err == nil {
		err = r.fields(parts, data, later, m, depth)
	}
	if err != nil {
		return err
	}
	number := func(i int) int { return int(parts[i].Int) }
	switch v.Kind = m.special.kind; v.Kind {
	case record.Timestamp:
		seconds, nanos := parts[0].Int, parts[1].Int
		if seconds < minSeconds || seconds > maxSeconds || nanos < 0 || nanos >= 1e9 {
			return errMoment
		}
		v.Int, v.Nanos = seconds*1e6+nanos/1000, uint16(nanos%1000)
	case record.Date:
		day := time.Date(number(0), time.Month(number(1)), number(2), 0, 0, 0, 0, time.UTC)
		if year, month, date := day.Date(); year != number(0) || int(month) != number(1) || date != number(2) || year < 1 || year > 9999 {
			return errors.New("is not a whole date")
		}
		v.Int = day.Unix() / (24 * 60 * 60)
	case record.Time:
		if min(number(0), number(1), number(2), number(3)) < 0 || number(0) > 24 || number(1) > 59 || number(2) > 60 || number(3) >= 1e9 {
			return errMoment
		}
		v.Int = int64((number(0)*60+number(1))*60+number(2))*1e6 + int64(number(3)/1000)
	case record.Decimal:
		data := parts[0].Text
		if len(data) == 0 {
			data = []byte{0}
		}
		v.Text, err = coerce.DecimalText(data, number(2), r.memory)
	default:
		unwrap(v, parts, m)
	}
	return err
}

// unwrap reads a wrapper, or a Struct, Value or ListValue as JSON without a schema.
func unwrap(v *record.Value, parts []record.Member, m *message) {
	t, place := v.Type, 0
	if m.descriptor.FullName() == valueName {
		if place = slices.IndexFunc(parts, func(part record.Member) bool { return part.Kind != record.Null }); place <= 0 {
			return
		}
	}
	*v = parts[place].Value
	if v.Type = t; m.special.isJSON {
		for i := range v.Members {
			v.Members[i].Type = nil
		}
		// A whole number of JSON should not come back as 1.0.
		if v.Kind == record.Float && v.Float == math.Trunc(v.Float) && math.Abs(v.Float) < 1<<53 {
			v.Kind, v.Int, v.Float = record.Int, int64(v.Float), 0
		}
	}
}

func appendWellKnown(to []byte, v *record.Value, m *message, depth int) ([]byte, error) {
	kind := m.special.kind
	switch {
	case m.descriptor.FullName() == valueName:
		return appendJSON(to, v, m, depth)
	case kind == record.Null:
		return appendField(to, v, &m.fields[0], depth+1)
	}
	parts, err := partsOf(v, kind)
	if err != nil {
		return to, err
	}
	return appendFields(to, []*record.Value{&parts[0], &parts[1], &parts[2], &parts[3]}, m, depth)
}

// partsOf gives the fields of a decimal, date, time or timestamp.
func partsOf(v *record.Value, kind record.Kind) (parts [4]record.Value, err error) {
	number := func(n int) record.Value { return record.Value{Kind: record.Int, Int: int64(n)} }
	if kind == record.Decimal {
		unscaled, scale, err := coerce.Digits(v)
		if err != nil {
			return parts, err
		}
		digits := len(strings.TrimPrefix(unscaled.String(), "-"))
		return [4]record.Value{{Kind: record.Bytes, Text: coerce.TwosComplement(unscaled)}, number(digits), number(scale)}, nil
	}
	moment, err := coerce.Moment(v, kind)
	switch t := moment.Instant(); {
	case err != nil:
		return parts, err
	case t.Unix() < minSeconds || t.Unix() > maxSeconds:
		return parts, errMoment
	case kind == record.Date:
		return [4]record.Value{number(t.Year()), number(int(t.Month())), number(t.Day())}, nil
	case kind == record.Time:
		return [4]record.Value{number(int(t.Unix() / 3600)), number(t.Minute()), number(t.Second()), number(t.Nanosecond())}, nil
	default:
		return [4]record.Value{{Kind: record.Int, Int: t.Unix()}, number(t.Nanosecond())}, nil
	}
}

// appendJSON writes a google.protobuf.Value.
func appendJSON(to []byte, v *record.Value, m *message, depth int) ([]byte, error) {
	const null, number, text, boolean, object, list = 0, 1, 2, 3, 4, 5
	place := text
	switch {
	case v.Kind == record.Null:
		place, v = null, &record.Value{Kind: record.Int}
	case coerce.IsNumber(v):
		place = number
	case v.Kind == record.Bool:
		place = boolean
	case v.Kind == record.Object:
		place = object
	case v.Kind == record.Array:
		place = list
	default:
		v = &record.Value{Kind: record.String, Text: json.AppendText(nil, v)}
	}
	return appendField(to, v, &m.fields[place], depth+1)
}
