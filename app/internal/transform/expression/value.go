package expression

import (
	"reflect"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"

	"sluice/app/internal/record"
)

// reader gives CEL the values of one record, and counts them.
type reader struct{ reads int }

// count ends the evaluation at the limit, by the panic that CEL provides for that.
func (r *reader) count(reads int) {
	if r.reads += reads; r.reads > maxReads {
		panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded})
	}
}

// valueOf converts the members of an array or object only as they are read.
func (r *reader) valueOf(v *record.Value) ref.Val {
	r.count(1 + len(v.Text)/64)
	switch v.Kind {
	case record.Bool:
		return types.Bool(v.Int != 0)
	case record.Int:
		return types.Int(v.Int)
	case record.Float:
		return types.Double(v.Float)
	case record.Number, record.Decimal:
		if v.Kind == record.Number {
			if n, err := strconv.ParseInt(string(v.Text), 10, 64); err == nil {
				return types.Int(n)
			}
			if n, err := strconv.ParseUint(string(v.Text), 10, 64); err == nil {
				return types.Uint(n)
			}
		}
		f, _ := strconv.ParseFloat(string(v.Text), 64) // too large is infinite
		return types.Double(f)
	case record.String:
		return types.String(v.Text)
	case record.Bytes:
		return types.Bytes(v.Text)
	case record.Time:
		return types.Duration{Duration: time.Duration(v.Int) * time.Microsecond}
	case record.Date, record.Timestamp:
		return types.Timestamp{Time: v.Instant()}
	case record.Array:
		return types.NewDynamicList(r, v.Members)
	case record.Object:
		return object{r, v}
	default:
		return types.NullValue
	}
}

func (r *reader) NativeToValue(native any) ref.Val {
	if member, ok := native.(record.Member); ok {
		return r.valueOf(&member.Value)
	}
	return types.DefaultTypeAdapter.NativeToValue(native)
}

func (r *reader) mapOf(headers []record.Header) ref.Val {
	r.count(len(headers))
	members := make([]record.Member, len(headers))
	for i, h := range headers {
		members[i].Name, members[i].Text = h.Key, h.Value
		if h.Value != nil {
			if members[i].Kind = record.String; !utf8.Valid(h.Value) {
				members[i].Kind = record.Bytes
			}
		}
	}
	return object{r, &record.Value{Kind: record.Object, Members: members}}
}

// object is a CEL map. Of two members with one name, the last counts.
type object struct {
	*reader
	of *record.Value
}

var _ traits.Mapper = object{}

func (o object) Find(key ref.Val) (ref.Val, bool) {
	if name, ok := key.(types.String); ok {
		for i := range slices.Backward(o.of.Members) {
			o.count(1)
			if m := &o.of.Members[i]; string(m.Name) == string(name) {
				return o.valueOf(&m.Value), true
			}
		}
	}
	return nil, false
}

func (o object) Get(key ref.Val) ref.Val {
	if found, ok := o.Find(key); ok {
		return found
	}
	return types.NewErr("no such key: %v", key)
}

func (o object) Contains(key ref.Val) ref.Val {
	_, found := o.Find(key)
	return types.Bool(found)
}

// Iterator keeps the record's order, so that a replay gives the same answer.
func (o object) Iterator() traits.Iterator {
	o.count(len(o.of.Members))
	names := make([]string, len(o.of.Members))
	for i := range names {
		names[i] = string(o.of.Members[i].Name)
	}
	return types.NewStringList(o.reader, names).Iterator()
}

func (o object) Equal(other ref.Val) ref.Val {
	if _, isMap := other.(traits.Mapper); !isMap {
		return types.False
	}
	return o.whole().Equal(other)
}

func (o object) Size() ref.Val                               { return types.Int(len(o.of.Members)) }
func (object) Type() ref.Type                                { return types.MapType }
func (o object) Value() any                                  { return o.of }
func (o object) ConvertToType(t ref.Type) ref.Val            { return o.whole().ConvertToType(t) }
func (o object) ConvertToNative(t reflect.Type) (any, error) { return o.whole().ConvertToNative(t) }

func (o object) whole() traits.Mapper {
	entries := make(map[ref.Val]ref.Val, len(o.of.Members))
	for i := range o.of.Members {
		entries[types.String(o.of.Members[i].Name)] = o.valueOf(&o.of.Members[i].Value)
	}
	return types.NewRefValMap(o.reader, entries)
}
