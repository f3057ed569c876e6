package json

import (
	"bytes"
	"context"
	"encoding/base64"
	"math"
	"strconv"
	"time"

	"sluice/app/internal/format/javatext"
	"sluice/app/internal/format/jsontext"
	"sluice/app/internal/record"
)

// ContentType is the media type of JSON.
const ContentType = "application/json"

// Layouts of the kinds that JSON has only as text.
const (
	DateLayout = time.DateOnly
	TimeLayout = "15:04:05.999999"
)

// Encoder is a record.Encoder.
type Encoder struct{}

// Append implements record.Encoder.
func (Encoder) Append(_ context.Context, to []byte, _ string, v *record.Value) ([]byte, error) {
	return Append(to, v), nil
}

// ContentType implements record.Encoder.
func (Encoder) ContentType() string { return ContentType }

// Append adds a value as compact JSON. What JSON has no type for becomes a string, as by AppendText.
func Append(to []byte, v *record.Value) []byte {
	switch v.Kind {
	case record.String:
		return jsontext.AppendQuoted(to, v.Text)
	case record.Number:
		return append(to, v.Text...)
	case record.Object:
		to = append(to, '{')
		for i := range v.Members {
			if i > 0 {
				to = append(to, ',')
			}
			m := &v.Members[i]
			// A call costs as much as printing one of these.
			switch to = append(jsontext.AppendQuoted(to, m.Name), ':'); m.Kind {
			case record.String:
				to = jsontext.AppendQuoted(to, m.Text)
			case record.Number:
				to = append(to, m.Text...)
			default:
				to = Append(to, &m.Value)
			}
		}
		return append(to, '}')
	case record.Array:
		to = append(to, '[')
		for i := range v.Members {
			if i > 0 {
				to = append(to, ',')
			}
			to = Append(to, &v.Members[i].Value)
		}
		return append(to, ']')
	case record.Float:
		if !math.IsNaN(v.Float) && !math.IsInf(v.Float, 0) {
			return appendFloat(to, v)
		}
	case record.Null, record.Bool, record.Int, record.Decimal:
		return AppendText(to, v)
	}
	return append(AppendText(append(to, '"'), v), '"')
}

// AppendText adds a value with no quotes around it: bytes as Base64, dates and times as in RFC 3339
// and in UTC, arrays and objects as JSON.
func AppendText(to []byte, v *record.Value) []byte {
	switch v.Kind {
	case record.Null:
		return append(to, "null"...)
	case record.Bool:
		return strconv.AppendBool(to, v.Int != 0)
	case record.Int:
		return strconv.AppendInt(to, v.Int, 10)
	case record.Float:
		return appendFloat(to, v)
	case record.Number, record.String:
		return append(to, v.Text...)
	case record.Decimal:
		return append(to, bytes.TrimPrefix(v.Text, []byte("+"))...)
	case record.Bytes:
		return base64.StdEncoding.AppendEncode(to, v.Text)
	case record.Date:
		return v.Instant().AppendFormat(to, DateLayout)
	case record.Time:
		return v.Instant().AppendFormat(to, TimeLayout)
	case record.Timestamp:
		return v.Instant().AppendFormat(to, time.RFC3339Nano)
	}
	return Append(to, v)
}

// appendFloat writes the fewest digits that give the number back, and never as an integer.
func appendFloat(to []byte, v *record.Value) []byte {
	f, bits := v.Float, 64
	if v.Type != nil && v.Type.Bits == 32 && float64(float32(f)) == f {
		bits = 32
	}
	switch size := math.Abs(f); {
	case math.IsNaN(f), math.IsInf(f, 0):
		return javatext.AppendFloat(to, f, bits)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(to, f, 'e', -1, bits)
	case f == math.Trunc(f):
		return append(strconv.AppendFloat(to, f, 'f', -1, bits), ".0"...)
	}
	return strconv.AppendFloat(to, f, 'f', -1, bits)
}
