package transform

import (
	"bytes"
	"encoding/base64"
	"math"
	"strconv"
	"time"

	"sluice/app/internal/record"
)

// appendText writes a value that is neither null, an array nor an object.
func appendText(to []byte, v *record.Value) []byte {
	switch v.Kind {
	case record.Bool:
		return strconv.AppendBool(to, v.Int != 0)
	case record.Int:
		return strconv.AppendInt(to, v.Int, 10)
	case record.Float:
		if v.Type != nil && v.Type.Bits == 32 {
			return appendFloat(to, v.Float, 32)
		}
		return appendFloat(to, v.Float, 64)
	case record.Bytes:
		return base64.StdEncoding.AppendEncode(to, v.Text)
	case record.Date:
		return instant(v).AppendFormat(to, time.DateOnly)
	case record.Time, record.Timestamp:
		layout := "2006-01-02T15:04:05.000Z"
		if v.Nanos != 0 {
			layout = "2006-01-02T15:04:05.000000000Z"
		} else if v.Int%1000 != 0 {
			layout = "2006-01-02T15:04:05.000000Z"
		}
		if v.Kind == record.Time {
			layout = layout[len("2006-01-02T"):]
		}
		return instant(v).AppendFormat(to, layout)
	default:
		return append(to, v.Text...)
	}
}

// appendFloat writes as Java does, so that keys and headers stay the same after a move from Kafka Connect.
func appendFloat(to []byte, f float64, bits int) []byte {
	var room [32]byte
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(to, "NaN"...)
	case math.IsInf(f, 1):
		return append(to, "Infinity"...)
	case math.IsInf(f, -1):
		return append(to, "-Infinity"...)
	case size == 0 || size >= 1e-3 && size < 1e7:
		return appendWithPoint(to, strconv.AppendFloat(room[:0], f, 'f', -1, bits))
	}
	digits, exponent, _ := bytes.Cut(strconv.AppendFloat(room[:0], f, 'e', -1, bits), []byte("e"))
	if to = append(appendWithPoint(to, digits), 'E'); exponent[0] == '-' {
		to = append(to, '-')
	}
	return append(to, bytes.TrimLeft(exponent, "+-0")...)
}

func appendWithPoint(to, digits []byte) []byte {
	if to = append(to, digits...); bytes.IndexByte(digits, '.') < 0 {
		return append(to, ".0"...)
	}
	return to
}
