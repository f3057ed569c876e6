package transform

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"sluice/app/internal/config"
	"sluice/app/internal/record"
)

var castTypes = map[string]record.Type{
	"int8": {Kind: record.Int, Bits: 8}, "int16": {Kind: record.Int, Bits: 16},
	"int32": {Kind: record.Int, Bits: 32}, "int64": {Kind: record.Int, Bits: 64},
	"float32": {Kind: record.Float, Bits: 32}, "float64": {Kind: record.Float, Bits: 64},
	"boolean": {Kind: record.Bool}, "string": {Kind: record.String},
}

func cast(settings *config.Cast) edit {
	target := castTypes[settings.To]
	typed := &retyping{func(t *record.Type) {
		was := *t
		*t = target
		t.Optional = was.Optional
		if was.Default != nil {
			fallback := *was.Default
			if _, err := castValue(nil, &fallback, &target); err == nil {
				fallback.Type, t.Default = t, &fallback
			}
		}
	}}
	// Without a schema a number is 64 bits wide, so a narrower one must say so.
	var narrow *record.Type
	if target.Bits%64 != 0 {
		narrow = &record.Type{Kind: target.Kind, Bits: target.Bits, Optional: true}
	}
	return onFields(settings.Fields, func(s *subject, v *record.Value) error {
		text, err := castValue(s.text[:0], v, &target)
		if len(text) > 0 {
			v.Text = s.lend(text)
		}
		if v.Type = s.retype(v.Type, typed); v.Type == nil {
			v.Type = narrow
		}
		return err
	})
}

// castValue follows Java's conversions. Text that it has to make is appended to scratch, which it returns.
func castValue(scratch []byte, v *record.Value, to *record.Type) (_ []byte, err error) {
	result := record.Value{Kind: to.Kind, Type: v.Type}
	switch {
	case v.Kind == record.Null, v.Kind == record.String && to.Kind == record.String:
		return scratch, nil
	case v.Kind == record.Array, v.Kind == record.Object, v.Kind == record.Bytes && to.Kind != record.String:
		return scratch, fmt.Errorf("%s cannot be cast to this type; name fields that hold numbers, booleans or text", v.Kind)
	case to.Kind == record.String:
		scratch = appendText(scratch, v)
		result.Text = scratch
	case to.Kind == record.Float:
		result.Float, err = toFloat(v, to.Bits)
	case to.Kind == record.Int:
		result.Int, err = toInt(v, to.Bits)
	case v.Kind == record.String:
		if bytes.EqualFold(v.Text, []byte("true")) {
			result.Int = 1
		}
	default:
		if result.Int, err = toInt(v, 64); result.Int != 0 {
			result.Int = 1
		}
	}
	*v = result
	return scratch, err
}

func isWhole(number []byte) bool { return !bytes.ContainsAny(number, ".eE") }

// toInt cuts off a fraction, and wraps a number that is too wide.
func toInt(v *record.Value, bits int) (int64, error) {
	n := v.Int
	switch {
	case v.Kind == record.String:
		parsed, err := strconv.ParseInt(string(v.Text), 10, bits)
		if err != nil {
			return 0, fmt.Errorf("the text is no whole number of %d bits", bits)
		}
		return parsed, nil
	case v.Kind == record.Decimal, v.Kind == record.Number && isWhole(v.Text):
		digits, _, _ := bytes.Cut(bytes.TrimLeft(v.Text, "+-"), []byte("."))
		n = 0
		for _, digit := range digits {
			n = n*10 + int64(digit-'0')
		}
		if v.Text[0] == '-' {
			n = -n
		}
	case v.Kind == record.Number:
		f, _ := strconv.ParseFloat(string(v.Text), 64) // too large is infinite, which saturates
		n = saturate(f, max(bits, 32))
	case v.Kind == record.Float:
		n = saturate(v.Float, max(bits, 32))
	case v.Kind == record.Time, v.Kind == record.Timestamp:
		n = v.Instant().UnixMilli()
	}
	return n << (64 - bits) >> (64 - bits), nil
}

func saturate(f float64, bits int) int64 {
	lowest := int64(-1) << (bits - 1)
	switch {
	case math.IsNaN(f):
		return 0
	case f <= float64(lowest):
		return lowest
	case f >= -float64(lowest):
		return ^lowest
	}
	return int64(f)
}

func toFloat(v *record.Value, bits int) (f float64, err error) {
	switch v.Kind {
	case record.String, record.Number, record.Decimal:
		f, err = strconv.ParseFloat(string(bytes.TrimSpace(v.Text)), bits)
	case record.Float:
		if f = v.Float; math.IsNaN(f) || math.IsInf(f, 0) {
			return f, nil
		}
		if bits == 32 {
			f = float64(float32(f))
		}
	default:
		n, _ := toInt(v, 64) // only text can fail
		if f = float64(n); bits == 32 {
			f = float64(float32(n))
		}
	}
	if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
		return 0, fmt.Errorf("not a finite number of %d bits", bits)
	}
	return f, nil
}
