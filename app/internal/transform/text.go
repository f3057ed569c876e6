package transform

import (
	"encoding/base64"
	"strconv"
	"time"

	"sluice/app/internal/format/javatext"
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
			return javatext.AppendFloat(to, v.Float, 32)
		}
		return javatext.AppendFloat(to, v.Float, 64)
	case record.Bytes:
		return base64.StdEncoding.AppendEncode(to, v.Text)
	case record.Date:
		return v.Instant().AppendFormat(to, time.DateOnly)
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
		return v.Instant().AppendFormat(to, layout)
	default:
		return append(to, v.Text...)
	}
}
