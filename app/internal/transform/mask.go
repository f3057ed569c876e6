package transform

import (
	"bytes"
	"cmp"
	"fmt"
	"math/big"
	"regexp"

	"sluice/app/internal/config"
	"sluice/app/internal/record"
)

var plainNumber = regexp.MustCompile(`^[+-]?\d+(\.\d+)?$`)

func mask(settings *config.Mask) edit {
	replacement := record.Value{Kind: record.String, Text: []byte(settings.Replacement)}
	if plainNumber.MatchString(settings.Replacement) {
		replacement.Kind = record.Decimal // so that it is cast to any integer, as in Kafka Connect
	}
	return onFields(settings.Fields, func(s *subject, v *record.Value) error {
		if settings.Replacement == "" {
			s.blank(v)
			return nil
		}
		if err := replace(v, &replacement); err != nil {
			return fmt.Errorf("the replacement cannot stand for it: %w; remove the replacement, or cast to string first", err)
		}
		return nil
	})
}

var zero, zeroWithPoint = []byte("0"), []byte("0.0")

func (s *subject) blank(v *record.Value) {
	blank := record.Value{Kind: v.Kind, Type: v.Type}
	switch {
	case v.Kind == record.Number && isWhole(v.Text):
		blank.Text = zero
	case v.Kind == record.Number:
		blank.Text = zeroWithPoint
	case v.Kind == record.Decimal:
		text := s.text[:0]
		text = append(text, '0')
		if scale := scaleOf(v); scale > 0 {
			text = append(append(text, '.'), bytes.Repeat(zero, scale)...)
		}
		blank.Text = s.lend(text)
	case v.Kind == record.String && v.Type != nil && len(v.Type.Symbols) > 0:
		blank.Text = s.lend(append(s.text[:0], v.Type.Symbols[0]...))
	case v.Kind == record.Bytes && v.Type != nil && v.Type.Size > 0:
		blank.Text = make([]byte, v.Type.Size)
	case isStruct(v):
		blank.Members = v.Members
		for i := range blank.Members {
			s.blank(&blank.Members[i].Value)
		}
	}
	*v = blank
}

func scaleOf(decimal *record.Value) int {
	_, fraction, _ := bytes.Cut(decimal.Text, []byte("."))
	return len(fraction)
}

// replace reads the replacement as the type that a value has.
func replace(v, replacement *record.Value) (err error) {
	bits := 64
	if v.Type != nil {
		bits = cmp.Or(v.Type.Bits, bits)
	}
	result := record.Value{Kind: v.Kind, Type: v.Type}
	switch {
	case v.Kind == record.Null:
	case v.Kind == record.String:
		result.Text = replacement.Text
	case v.Kind == record.Int, v.Kind == record.Number && isWhole(v.Text):
		result.Kind = record.Int
		result.Int, err = toInt(replacement, bits)
	case v.Kind == record.Float, v.Kind == record.Number:
		result.Kind = record.Float
		result.Float, err = toFloat(replacement, bits)
	case v.Kind == record.Decimal:
		number, ok := new(big.Rat).SetString(string(replacement.Text))
		if !ok {
			return fmt.Errorf("it is %s", v.Kind)
		}
		result.Text = []byte(number.FloatString(scaleOf(v)))
	default:
		return fmt.Errorf("it is %s", v.Kind)
	}
	*v = result
	return err
}
