package mongodb

import (
	"bytes"
	"fmt"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"sluice/app/internal/record"
)

// MongoDB's limits.
const (
	maxDepth          = 100
	maxDocumentBytes  = 16 << 20
	maxNamespaceBytes = 255
)

// open begins a document or an array under a name, and gives the place that end needs.
func open(to []byte, kind bsoncore.Type, name string) ([]byte, int32) {
	start, to := bsoncore.ReserveLength(bsoncore.AppendHeader(to, kind, name))
	return to, start
}

func end(to []byte, start int32) []byte {
	to = append(to, 0)
	return bsoncore.UpdateLength(to, start, int32(len(to))-start)
}

// appendField adds a value that lies in depth documents and arrays.
func appendField(to, name []byte, v *record.Value, depth int) (_ []byte, err error) {
	if bytes.IndexByte(name, 0) >= 0 {
		return to, fmt.Errorf("the field name %.64q holds a NUL, which MongoDB cannot store; rename or drop the field", string(name))
	}
	kindAt := len(to)
	to = append(append(append(to, 0), name...), 0)
	to, kind, err := appendValue(to, v, depth)
	to[kindAt] = byte(kind)
	if err != nil && depth == 1 {
		err = fmt.Errorf("field %.64q: %w", string(name), err)
	}
	return to, err
}

func appendValue(to []byte, v *record.Value, depth int) ([]byte, bsoncore.Type, error) {
	switch v.Kind {
	case record.Bool:
		return bsoncore.AppendBoolean(to, v.Int != 0), bsoncore.TypeBoolean, nil
	case record.Int:
		if v.Type != nil && v.Type.Bits > 0 && v.Type.Bits <= 32 && v.Int == int64(int32(v.Int)) {
			return bsoncore.AppendInt32(to, int32(v.Int)), bsoncore.TypeInt32, nil
		}
		return bsoncore.AppendInt64(to, v.Int), bsoncore.TypeInt64, nil
	case record.Float:
		return bsoncore.AppendDouble(to, v.Float), bsoncore.TypeDouble, nil
	case record.Number:
		return appendNumber(to, v.Text)
	case record.Decimal:
		return appendDecimal(to, v.Text)
	case record.String:
		return append(append(bsoncore.AppendInt32(to, int32(len(v.Text)+1)), v.Text...), 0), bsoncore.TypeString, nil
	case record.Bytes:
		return bsoncore.AppendBinary(to, bson.TypeBinaryGeneric, v.Text), bsoncore.TypeBinary, nil
	case record.Date, record.Time, record.Timestamp:
		return bsoncore.AppendDateTime(to, v.Instant().UnixMilli()), bsoncore.TypeDateTime, nil
	case record.Array, record.Object:
		return appendMembers(to, v, depth+1)
	default:
		return to, bsoncore.TypeNull, nil
	}
}

func appendMembers(to []byte, v *record.Value, depth int) (_ []byte, kind bsoncore.Type, err error) {
	if depth > maxDepth {
		return to, 0, fmt.Errorf("it is nested over %d deep, which is MongoDB's limit", maxDepth)
	}
	start, to := bsoncore.ReserveLength(to)
	var digits [20]byte
	for i := 0; i < len(v.Members) && err == nil; i++ {
		name := v.Members[i].Name
		if v.Kind == record.Array {
			name = strconv.AppendInt(digits[:0], int64(i), 10)
		}
		to, err = appendField(to, name, &v.Members[i].Value, depth)
	}
	if kind = bsoncore.TypeEmbeddedDocument; v.Kind == record.Array {
		kind = bsoncore.TypeArray
	}
	return end(to, start), kind, err
}

// appendNumber makes a double of a fraction that could have been one. Any other number keeps its digits.
func appendNumber(to, text []byte) ([]byte, bsoncore.Type, error) {
	if !bytes.ContainsAny(text, ".eE") {
		if whole, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			return bsoncore.AppendInt64(to, whole), bsoncore.TypeInt64, nil
		}
	} else if near, err := strconv.ParseFloat(string(text), 64); err == nil {
		if digits := significantDigits(text); digits > doubleDigits || near == 0 && digits > 0 {
			if longer, kind, err := appendDecimal(to, text); err == nil {
				return longer, kind, nil
			}
		}
		return bsoncore.AppendDouble(to, near), bsoncore.TypeDouble, nil
	}
	return appendDecimal(to, text)
}

// doubleDigits are the most that it takes to print a double.
const doubleDigits = 17

func significantDigits(number []byte) int {
	if at := bytes.IndexAny(number, "eE"); at >= 0 {
		number = number[:at]
	}
	number = bytes.Trim(number, "-0.")
	return len(number) - bytes.Count(number, []byte("."))
}

// maxDecimalText is above the length of any Decimal128 written in full. Parsing is not linear.
const maxDecimalText = 8 << 10

func appendDecimal(to, text []byte) ([]byte, bsoncore.Type, error) {
	if len(text) <= maxDecimalText {
		if decimal, err := bson.ParseDecimal128(string(text)); err == nil {
			high, low := decimal.GetBytes()
			return bsoncore.AppendDecimal128(to, high, low), bsoncore.TypeDecimal128, nil
		}
	}
	return to, 0, fmt.Errorf("the number %.64s does not fit the 34 digits of MongoDB's decimals; cast it to a string", text)
}
