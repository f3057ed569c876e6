package record

import "context"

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

// Value is a decoded key or body, the same for every format. Its memory is its Batch's.
//
// Each value carries its own Type, so a transform that moves, renames or drops a member keeps no
// schema up to date. A format that writes a schema derives it from the value.
type Value struct {
	Kind    Kind
	Int     int64
	Float   float64
	Text    []byte
	Members []Member
	// Type is nil for a value without a schema.
	Type *Type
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
	// Fields describe an Object that is null. Otherwise its Members do.
	Fields []Field
}

// Field is a named part of a Type.
type Field struct {
	Name string
	Type *Type
}

// Decoded is a record's key and body as values. An absent one is Null.
type Decoded struct{ Key, Value Value }

// Decoder reads the keys or the bodies of one lane.
type Decoder interface {
	// Decode gives a value that may point into data and into memory. Its error is a MalformedError
	// if the data is at fault, and otherwise an outage.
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
