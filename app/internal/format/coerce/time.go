package coerce

import (
	"errors"
	"math"
	"strings"
	"time"

	"sluice/app/internal/format/json"
	"sluice/app/internal/record"
)

const (
	secondsPerDay = 24 * 60 * 60
	microsPerDay  = secondsPerDay * 1_000_000
)

var layouts = map[record.Kind]string{record.Date: json.DateLayout, record.Time: json.TimeLayout, record.Timestamp: time.RFC3339Nano}

// Moment gives v as a Date, Time or Timestamp. A string is read as in RFC 3339.
func Moment(v *record.Value, kind record.Kind) (record.Value, error) {
	if v.Kind == kind {
		return *v, nil
	}
	if v.Kind != record.String {
		return record.Value{}, Mismatch(v, kind)
	}
	t, err := time.Parse(layouts[kind], strings.ToUpper(string(v.Text)))
	switch {
	case err != nil:
		return record.Value{}, errors.New("is a string that is not " + kind.String() + " as in RFC 3339")
	case kind == record.Date:
		return record.Value{Kind: kind, Int: t.Unix() / secondsPerDay}, nil
	case kind == record.Time:
		return record.Value{Kind: kind, Int: t.Sub(t.Truncate(24 * time.Hour)).Microseconds()}, nil
	}
	return record.Value{Kind: kind, Int: t.UnixMicro(), Nanos: uint16(t.Nanosecond() % 1000)}, nil
}

// Ticks counts a Date in days, and a Time or Timestamp in the Unit of t, rounding down.
// A number is taken to be such a count already.
func Ticks(v *record.Value, t *record.Type) (ticks int64, err error) {
	if IsNumber(v) {
		if ticks, err = Int(v, 64); err == nil {
			err = FromTicks(new(record.Value), ticks, t)
		}
		return ticks, err
	}
	moment, err := Moment(v, t.Kind)
	switch micros := moment.Int; {
	case err != nil || t.Kind == record.Date || t.Unit == time.Microsecond:
		return moment.Int, err
	case t.Unit == time.Nanosecond:
		nanos := micros*1000 + int64(moment.Nanos)
		if floor(nanos, 1000) != micros {
			return 0, errRange
		}
		return nanos, nil
	default:
		return floor(micros, 1000), nil
	}
}

// FromTicks is the reverse of Ticks.
func FromTicks(v *record.Value, ticks int64, t *record.Type) error {
	*v = record.Value{Kind: t.Kind, Int: ticks, Type: t}
	switch {
	case t.Kind == record.Date:
		if ticks != int64(int32(ticks)) {
			return errRange
		}
	case t.Unit == time.Microsecond:
	case t.Unit == time.Nanosecond:
		v.Int = floor(ticks, 1000)
		v.Nanos = uint16(ticks - v.Int*1000)
	case ticks > math.MaxInt64/1000 || ticks < math.MinInt64/1000:
		return errors.New("is a time more than 292,000 years from 1970")
	default:
		v.Int *= 1000
	}
	if t.Kind == record.Time && (v.Int < 0 || v.Int > microsPerDay) {
		return errRange
	}
	return nil
}

func floor(n, by int64) int64 {
	if n%by < 0 {
		return n/by - 1
	}
	return n / by
}
