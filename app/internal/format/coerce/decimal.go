package coerce

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"sluice/app/internal/format/json"
	"sluice/app/internal/record"
)

// MaxDigits bounds a decimal's digits and its scale, as the cost of converting grows with their square.
const MaxDigits = 1000

var errDigits = fmt.Errorf("is a number of more than %d digits", MaxDigits)

// Digits gives a number as digits, and how many of them stand after the point, which may be negative.
func Digits(v *record.Value) (unscaled *big.Int, scale int, err error) {
	switch {
	case v.Kind == record.Int:
		return big.NewInt(v.Int), 0, nil
	case !IsNumber(v):
		return nil, 0, Mismatch(v, record.Decimal)
	case len(v.Text) > MaxDigits+len("-0."):
		return nil, 0, errDigits
	case v.Kind == record.Float && (math.IsNaN(v.Float) || math.IsInf(v.Float, 0)):
		return nil, 0, errRange
	}
	text, power, hasPower := bytes.Cut(bytes.ToLower(json.AppendText(nil, v)), []byte("e"))
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	scale = len(fraction)
	if hasPower {
		exponent, err := strconv.Atoi(string(power))
		if err != nil || exponent > MaxDigits || exponent < -MaxDigits {
			return nil, 0, errDigits
		}
		scale -= exponent
	}
	unscaled, ok := new(big.Int).SetString(string(whole)+string(fraction), 10)
	if !ok {
		return nil, 0, Mismatch(v, record.Decimal)
	}
	return unscaled, scale, nil
}

// Unscaled gives a number times ten to the power of scale, if that is whole.
func Unscaled(v *record.Value, scale int) (*big.Int, error) {
	n, has, err := Digits(v)
	switch {
	case err != nil || has == scale:
		return n, err
	case scale > MaxDigits || scale < -MaxDigits:
		return nil, errDigits
	case has < scale:
		return n.Mul(n, PowerOfTen(scale-has)), nil
	}
	if _, rest := n.QuoRem(n, PowerOfTen(has-scale), new(big.Int)); rest.Sign() != 0 {
		return nil, fmt.Errorf("has more than the %d digits after the point that the schema allows", max(scale, 0))
	}
	return n, nil
}

// PowerOfTen gives ten to the power of n.
func PowerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// TwosComplement gives the fewest big-endian bytes that hold n, as Java's BigInteger does.
func TwosComplement(n *big.Int) []byte {
	if n.Sign() >= 0 {
		return n.FillBytes(make([]byte, n.BitLen()/8+1))
	}
	data := TwosComplement(new(big.Int).Not(n))
	for i := range data {
		data[i] = ^data[i]
	}
	return data
}

// DecimalText reads what TwosComplement writes, and gives the Text of a Decimal.
func DecimalText(data []byte, scale int, memory *record.Memory) ([]byte, error) {
	if len(data) > MaxDigits/2 {
		return nil, errDigits
	}
	if len(data) == 0 {
		return nil, errors.New("is a decimal of no bytes")
	}
	n := new(big.Int).SetBytes(data)
	if data[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	return ScaledText(n, scale, memory)
}

// ScaledText gives the Text of a Decimal. It changes unscaled.
func ScaledText(unscaled *big.Int, scale int, memory *record.Memory) ([]byte, error) {
	if scale > MaxDigits || scale < -MaxDigits {
		return nil, errDigits
	}
	if scale < 0 {
		unscaled.Mul(unscaled, PowerOfTen(-scale))
		scale = 0
	}
	negative := unscaled.Sign() < 0
	digits := unscaled.Abs(unscaled).Append(nil, 10)
	if len(digits) > MaxDigits {
		return nil, errDigits
	}
	text := memory.Text(max(len(digits), scale) + len("-0."))
	if negative {
		text = append(text, '-')
	}
	for range scale + 1 - len(digits) {
		text = append(text, '0')
	}
	text = append(text, digits...)
	if scale > 0 {
		point := len(text) - scale
		text = append(text[:point+1], text[point:]...)
		text[point] = '.'
	}
	return text, nil
}

// ConnectDecimal gives the Text of a Decimal that Kafka Connect wrote, as a number or as Base64.
// A number keeps its own scale, as it does there.
func ConnectDecimal(v *record.Value, scale int, memory *record.Memory) ([]byte, error) {
	if v.Kind != record.String {
		unscaled, scale, err := Digits(v)
		if err != nil {
			return nil, err
		}
		return ScaledText(unscaled, scale, memory)
	}
	data, err := Bytes(v)
	if err != nil {
		return nil, err
	}
	return DecimalText(data, scale, memory)
}
