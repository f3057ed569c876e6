package transform

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"sluice/app/internal/config"
	"sluice/app/internal/record"
	"sluice/app/internal/transform/syntax"
)

const secondsPerDay = 24 * 60 * 60

var (
	timeTypes = map[string]record.Type{
		"string": {Kind: record.String}, "unix": {Kind: record.Int, Bits: 64},
		"date": {Kind: record.Date}, "time": {Kind: record.Time}, "timestamp": {Kind: record.Timestamp},
	}
	unitsPerSecond = map[string]int64{"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}

	errTimeRange = errors.New("the time is out of range; check the precision")
)

type timeConversion struct {
	format    *syntax.TimeFormat // may be nil
	perSecond int64
}

func convertTime(settings *config.ConvertTime) (_ edit, err error) {
	c, target := timeConversion{perSecond: unitsPerSecond[settings.Precision]}, timeTypes[settings.To]
	if settings.Format != "" {
		c.format, err = syntax.ParseTimeFormat(settings.Format)
	}
	typed := &retyping{func(t *record.Type) {
		was := *t
		*t = target
		if t.Optional = was.Optional; t.Kind == record.Time || t.Kind == record.Timestamp {
			t.Unit = c.unitOf(&was)
		}
		if t.Kind == record.Time && t.Unit == time.Nanosecond {
			t.Unit = time.Microsecond // a time of day holds no more
		}
	}}
	var fields []string
	if settings.Field != "" {
		fields = []string{settings.Field}
	}
	return onFields(fields, func(s *subject, v *record.Value) error {
		if v.Type = s.retype(v.Type, typed); v.Kind == record.Null {
			return nil
		}
		when, err := c.read(v)
		if err != nil {
			return err
		}
		*v = record.Value{Kind: target.Kind, Type: v.Type}
		day := when.Truncate(secondsPerDay * time.Second)
		switch target.Kind {
		case record.String:
			v.Text = s.lend(c.format.Append(s.text[:0], when))
		case record.Date:
			v.Int = day.Unix() / secondsPerDay
		case record.Time:
			v.Int = when.Sub(day).Microseconds()
		case record.Timestamp:
			v.Int, err = toUnits(when.Truncate(time.Microsecond), 1e6)
			v.Nanos = uint16(when.Nanosecond() % 1000)
		default:
			v.Int, err = toUnits(when, c.perSecond)
		}
		return err
	}), err
}

// unitOf gives the precision of what is read, so that a derived schema does not cut it to milliseconds.
func (c *timeConversion) unitOf(t *record.Type) time.Duration {
	switch {
	case t.Kind == record.Date, t.Kind == record.Time, t.Kind == record.Timestamp:
		return t.Unit
	case t.Kind == record.String && c.format != nil:
		return c.format.Unit()
	}
	return min(time.Second/time.Duration(c.perSecond), time.Millisecond)
}

func (c *timeConversion) read(v *record.Value) (_ time.Time, err error) {
	n := v.Int
	switch v.Kind {
	case record.Date, record.Time, record.Timestamp:
		return v.Instant(), nil
	case record.String:
		if c.format == nil {
			return time.Time{}, errors.New("it is text, and the step has no format; add one")
		}
		return c.format.Parse(v.Text)
	case record.Number:
		if n, err = strconv.ParseInt(string(v.Text), 10, 64); err != nil {
			return time.Time{}, errors.New("it is no whole number of 64 bits; cast it to int64 first")
		}
	case record.Int:
	default:
		return time.Time{}, fmt.Errorf("%s is no time; name a field that holds a whole number, text or a time", v.Kind)
	}
	when := time.Unix(n/c.perSecond, n%c.perSecond*(1e9/c.perSecond)).UTC()
	if seconds := n / c.perSecond; seconds >= math.MaxInt64/1_000_000 || seconds <= math.MinInt64/1_000_000 {
		return when, errTimeRange
	}
	return when, nil
}

// toUnits counts from 1970, and rounds towards it as Java does.
func toUnits(when time.Time, perSecond int64) (int64, error) {
	seconds, nanos := when.Unix(), int64(when.Nanosecond())
	if seconds < 0 && nanos > 0 {
		seconds, nanos = seconds+1, nanos-1e9
	}
	if seconds >= math.MaxInt64/perSecond || seconds <= math.MinInt64/perSecond {
		return 0, errTimeRange
	}
	return seconds*perSecond + nanos/(1e9/perSecond), nil
}
