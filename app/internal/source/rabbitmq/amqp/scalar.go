package amqp

import (
	"encoding/hex"
	"errors"
	"math"
	"math/bits"
	"strconv"
	"time"
	"unicode/utf8"
)

// The Unix milliseconds that RFC 3339 can write: the years 0000 to 9999.
const (
	minMillis = -62167219200000
	maxMillis = 253402300799999
)

var (
	errBoolean = errors.New("a boolean is neither 0 nor 1")
	errChar    = errors.New("a char is not a Unicode character")
)

// scalar writes the text of a value of fixed width, and says whether JSON needs it in quotes.
func (r *reader) scalar(v value) (quote bool) {
	out := r.arena.text
	switch v.code {
	case codeNull:
		out = append(out, "null"...)
	case codeTrue, codeFalse, codeBoolean:
		if v.unsigned() > 1 {
			r.fail(errBoolean)
		}
		out = strconv.AppendBool(out, v.code == codeTrue || v.unsigned() == 1)
	case codeUint0, codeUlong0, codeUbyte, codeSmallUint, codeSmallUlong, codeUshort, codeUint, codeUlong:
		out = strconv.AppendUint(out, v.unsigned(), 10)
	case codeByte, codeSmallInt, codeSmallLong, codeShort, codeInt, codeLong:
		out = strconv.AppendInt(out, v.signed(), 10)
	case codeFloat:
		out, quote = appendFloat(out, float64(math.Float32frombits(uint32(v.unsigned()))), 32)
	case codeDouble:
		out, quote = appendFloat(out, math.Float64frombits(v.unsigned()), 64)
	case codeDecimal32, codeDecimal64, codeDecimal128:
		out, quote = appendDecimal(out, v.data)
	case codeChar:
		out, quote = utf8.AppendRune(out, r.char(v)), true
	case codeTimestamp:
		if millis := v.signed(); millis < minMillis || millis > maxMillis {
			out = strconv.AppendInt(out, millis, 10)
		} else {
			out, quote = time.UnixMilli(millis).UTC().AppendFormat(out, time.RFC3339Nano), true
		}
	case codeUUID:
		out, quote = hex.AppendEncode(out, v.data[:4]), true
		for _, group := range [...][]byte{v.data[4:6], v.data[6:8], v.data[8:10], v.data[10:]} {
			out = hex.AppendEncode(append(out, '-'), group)
		}
	default:
		r.fail(unknownCode(v.code))
	}
	r.arena.text = out
	return quote
}

func (r *reader) char(v value) rune {
	char := rune(v.signed())
	if !utf8.ValidRune(char) {
		r.fail(errChar)
	}
	return char
}

// appendFloat writes the fewest digits that read back as the same number.
func appendFloat(out []byte, number float64, size int) (_ []byte, quote bool) {
	switch magnitude := math.Abs(number); {
	case math.IsNaN(number):
		return append(out, "NaN"...), true
	case math.IsInf(number, 1):
		return append(out, "Infinity"...), true
	case math.IsInf(number, -1):
		return append(out, "-Infinity"...), true
	case magnitude != 0 && (magnitude < 1e-6 || magnitude >= 1e21):
		return strconv.AppendFloat(out, number, 'e', -1, size), false
	}
	return strconv.AppendFloat(out, number, 'f', -1, size), false
}

// appendDecimal writes an IEEE 754 decimal, in its binary integer encoding, as coefficient and
// exponent: 12.30 is 1230e-2.
func appendDecimal(out, data []byte) (_ []byte, quote bool) {
	negative := data[0]&0x80 != 0
	switch {
	case data[0]&0x7c == 0x7c:
		return appendFloat(out, math.NaN(), 64)
	case data[0]&0x7c == 0x78 && negative:
		return appendFloat(out, math.Inf(-1), 64)
	case data[0]&0x7c == 0x78:
		return appendFloat(out, math.Inf(1), 64)
	case negative:
		out = append(out, '-')
	}

	exponentBits, bias, precision := 8, 101, 7
	switch len(data) {
	case 8:
		exponentBits, bias, precision = 10, 398, 16
	case 16:
		exponentBits, bias, precision = 14, 6176, 34
	}
	head := data[:min(len(data), 8)]
	word := value{data: head}.unsigned()
	coefficientBits := 8*len(head) - 1 - exponentBits
	var implied uint64
	if data[0]&0x60 == 0x60 { // the exponent starts two bits later, and the coefficient with 100
		implied = 1 << coefficientBits
		coefficientBits -= 2
	}
	exponent := int(word>>coefficientBits&(1<<exponentBits-1)) - bias
	high, low := uint64(0), implied|word&(1<<coefficientBits-1)
	if len(data) == 16 {
		high, low = low, value{data: data[8:]}.unsigned()
	}

	start := len(out)
	if out = appendUint128(out, high, low); len(out)-start > precision {
		out = append(out[:start], '0') // the standard's rule for a coefficient out of range
	}
	if exponent != 0 {
		out = strconv.AppendInt(append(out, 'e'), int64(exponent), 10)
	}
	return out, false
}

// appendUint128 needs high to be below 1e18.
func appendUint128(out []byte, high, low uint64) []byte {
	if high == 0 {
		return strconv.AppendUint(out, low, 10)
	}
	upper, lower := bits.Div64(high, low, 1e18)
	out = strconv.AppendUint(out, upper, 10)
	for unit := uint64(1e17); unit > 0; unit /= 10 {
		out = append(out, '0'+byte(lower/unit%10))
	}
	return out
}
