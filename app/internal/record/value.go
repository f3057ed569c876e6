package record

import (
	"context"
	"fmt"
	"time"
)

// Kind says what a Value holds.
type Kind uint8

// The kinds. Each names the field of Value that it uses.
const (
	Null      Kind = iota
	Bool           // Int is 0 or 1
	Int            // Int
	Float          // Float
	Number         // Text: a JSON number with its digits as written
	Decimal        // Text: digits with an optional sign and point; those after the point are its scale
	String         // Text: UTF-8
	Bytes          // Text
	Date           // Int: days since 1970
	Time           // Int: microseconds of the day
	Timestamp      // Int: Unix microseconds
	Array          // Members, without names
	Object         // Members, in order
)

var kindNames = [...]string{
	"null", "a boolean", "an integer", "a floating-point number", "a number", "a decimal", "a string", "bytes",
	"a date", "a time of day", "a timestamp", "an array", "an object",
}

// String names the kind for a message, with its article.
func (k Kind) String() string { return kindNames[k] }

// Value is a decoded key or body, the same for every format. Its memory is its Batch's.
//
// Each value carries its own Type, so a transform that moves, renames or drops a member keeps no
// schema up to date. A format that writes a schema derives it from the value.
type Value struct {
	Kind Kind
	// Nanos is what a Timestamp has beyond its microsecond, from 0 to 999.
	Nanos   uint16
	Int     int64
	Float   float64
	Text    []byte
	Members []Member
	// Type is nil for a value without a schema.
	Type *Type
}

// Field gives an object's field of that name, or nil.
func (v *Value) Field(name string) *Value {
	if v.Kind == Object {
		for i := range v.Members {
			if string(v.Members[i].Name) == name {
				return &v.Members[i].Value
			}
		}
	}
	return nil
}

// Instant gives a Date, Time or Timestamp in UTC. A time of day is one on the first day of 1970.
func (v *Value) Instant() time.Time {
	if v.Kind == Date {
		return time.Unix(v.Int*24*60*60, 0).UTC()
	}
	return time.UnixMicro(v.Int).Add(time.Duration(v.Nanos)).UTC()
}

// Member is a field of an object or an item of an array.
type Member struct {
	Name []byte
	Value
}

// Type is what a schema says beyond the value itself. It never changes once it is in use.
type Type struct {
	// Kind is the one that the value has unless it is null.
	Kind Kind
	// Bits is the width of an Int or Float.
	Bits     int
	Optional bool
	// Name is that of a record, message or enum.
	Name string
	// Items is the type of an array's items or, on an Object, makes it a map with such values.
	Items *Type
	// Keys is the type of a map's keys, unless they are strings. Member names then hold them as JSON.
	Keys *Type
	// Fields describe an Object that is null. Otherwise its Members do. They may lead back to this Type.
	Fields []Field
	// Open says that an Object may lack some of its Fields and have others, as in JSON Schema.
	Open bool
	// Unit is the precision of a Time or Timestamp. Zero counts as a millisecond, as in Kafka Connect.
	Unit time.Duration
	// Scale and Precision count a Decimal's digits after the point and in all. Precision may be zero.
	Scale, Precision int
	// Size is the length of Bytes, if the schema fixes it.
	Size int
	// Symbols are the strings that an enum allows.
	Symbols []string
	// Choices make this the type of a union, whose Kind is Null. A value that is not null has one of
	// them as its Type, and the Union of that leads back here.
	Choices []*Type
	Union   *Type
	// Default is nil if the schema gives none.
	Default *Value
	// Doc, Version and Parameters are carried along as in Kafka Connect.
	Doc        string
	Version    int
	Parameters []Parameter
	// Native belongs to the format that made the Type, which can so write the same schema again.
	Native any
}

// Parameter is a note on a Type.
type Parameter struct{ Name, Value string }

// Field is a named part of a Type.
type Field struct {
	Name string
	Type *Type
}

// Decoded is a record's key and body as values. An absent one is Null.
type Decoded struct{ Key, Value Value }

// These headers can name the schema of a key or body. They are wrong for one that an Encoder wrote.
const (
	KeySchemaHeader   = "__key_schema_id"
	ValueSchemaHeader = "__value_schema_id"
)

// Decoder reads the keys or the bodies of one lane.
type Decoder interface {
	// Decode is not called for an absent key or body. It gives a value that may point into data and
	// into memory. Its error is a MalformedError if the data is at fault, and otherwise an outage.
	Decode(ctx context.Context, r *Record, data []byte, memory *Memory) (Value, error)
}

// Encoder writes the keys or the bodies of one lane.
type Encoder interface {
	// Append adds a value that is bound for a topic. Its errors are sorted as those of Decode.
	Append(ctx context.Context, to []byte, topic string, v *Value) ([]byte, error)
	// ContentType is the media type of what Append writes.
	ContentType() string
}

// MalformedError says that one record cannot be decoded, transformed or encoded.
type MalformedError struct{ Cause error }

func (e *MalformedError) Error() string { return e.Cause.Error() }
func (e *MalformedError) Unwrap() error { return e.Cause }

// Malformedf makes a MalformedError as fmt.Errorf would.
func Malformedf(format string, args ...any) error {
	return &MalformedError{fmt.Errorf(format, args...)}
}
