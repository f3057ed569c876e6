// Package coerce turns a value into what a schema asks for. It refuses what would change the value:
// nothing is cut off, wrapped around or guessed.
package coerce

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"sluice/app/internal/record"
)

// Mismatch says that a value is not of the wanted kind. No error here quotes a value.
func Mismatch(v *record.Value, want record.Kind) error {
	return fmt.Errorf("is %s, but the schema wants %s", v.Kind, want)
}

// Errors that every format with a schema has.
var (
	ErrUnknown = errors.New("is not in the schema; add it there, or drop it with a transform")
	ErrMissing = errors.New("is missing, and the schema gives no default")
	ErrTwice   = errors.New("stands for the same field of the schema as another; rename one")
	ErrSymbol  = errors.New("is none of the enum's symbols")
	errRange   = errors.New("is out of range for its type in the schema")
)

type fieldError struct {
	path []string // innermost first
	err  error
}

func (e *fieldError) Unwrap() error { return e.err }

func (e *fieldError) Error() string {
	const mostNames = 8
	var names []string
	for i := min(len(e.path), mostNames) - 1; i >= 0; i-- {
		names = append(names, fmt.Sprintf("%.100s", e.path[i]))
	}
	return fmt.Sprintf("field %q %v", strings.Join(names, "."), e.err)
}

// In places an error inside a field. It gives nil for nil.
func In[Name string | []byte](name Name, err error) error {
	if err == nil {
		return nil
	}
	inner, ok := errors.AsType[*fieldError](err)
	if !ok {
		inner = &fieldError{err: err}
	}
	inner.path = append(inner.path, string(name))
	return inner
}

// Malformed makes a bad record of one of these errors. It gives nil for nil.
func Malformed(format string, err error) error {
	if err == nil {
		return nil
	}
	if _, placed := errors.AsType[*fieldError](err); placed {
		return record.Malformedf("%s: %w", format, err)
	}
	return record.Malformedf("%s: the data %w", format, err)
}

// IsNumber reports whether v is of a numeric kind.
func IsNumber(v *record.Value) bool { return v.Kind >= record.Int && v.Kind <= record.Decimal }

// Int gives a whole number that fits in so many bits.
func Int(v *record.Value, bits int) (int64, error) {
	n, known := v.Int, v.Kind == record.Int
	if v.Kind == record.Number {
		var err error
		n, err = strconv.ParseInt(string(v.Text), 10, 64)
		known = err == nil
	}
	if !known {
		whole, err := Whole(v)
		if err != nil {
			return 0, err
		}
		if n = whole.Int64(); !whole.IsInt64() {
			return 0, errRange
		}
	}
	if n<<(64-bits)>>(64-bits) != n {
		return 0, errRange
	}
	return n, nil
}

// Uint gives a whole number that is not negative and fits in so many bits.
func Uint(v *record.Value, bits int) (uint64, error) {
	if n, err := Int(v, 64); err == nil && n >= 0 && n>>bits == 0 {
		return uint64(n), nil
	}
	whole, err := Whole(v)
	if err != nil {
		return 0, err
	}
	if whole.Sign() < 0 || whole.BitLen() > bits {
		return 0, errRange
	}
	return whole.Uint64(), nil
}

// Whole gives a whole number of any size.
func Whole(v *record.Value) (*big.Int, error) {
	if !IsNumber(v) {
		return nil, Mismatch(v, record.Int)
	}
	return Unscaled(v, 0)
}

var notFinite = map[string]float64{"NaN": math.NaN(), "Infinity": math.Inf(1), "-Infinity": math.Inf(-1)}

// Float gives the nearest number of 32 or 64 bits. It refuses an integer that this would change.
func Float(v *record.Value, bits int) (float64, error) {
	f := v.Float
	switch v.Kind {
	case record.Float:
	case record.Int:
		f = float64(v.Int)
	case record.Number, record.Decimal:
		var err error
		if f, err = strconv.ParseFloat(string(v.Text), bits); err != nil {
			return 0, errRange
		}
	default:
		if f, ok := notFinite[string(v.Text)]; ok && v.Kind == record.String {
			return f, nil
		}
		return 0, Mismatch(v, record.Float)
	}
	exactUpTo := float64(1 << 53)
	if bits == 32 {
		if math.Abs(f) > math.MaxFloat32 && !math.IsInf(f, 0) && math.IsInf(float64(float32(f)), 0) {
			return 0, errRange
		}
		f, exactUpTo = float64(float32(f)), 1<<24
	}
	if math.Abs(f) >= exactUpTo && IsInteger(v) {
		// JavaScript prints a double such as 1e20 with all its zeros, which is no loss.
		whole, err := Whole(v)
		if err != nil || whole.String() != strconv.FormatFloat(f, 'f', -1, bits) && whole.String() != strconv.FormatFloat(f, 'f', 0, bits) {
			return 0, errors.New("is an integer that a floating-point number cannot hold exactly")
		}
	}
	return f, nil
}

// IsInteger reports whether v is an Int, or a number written with neither point nor exponent.
func IsInteger(v *record.Value) bool {
	return v.Kind == record.Int || (v.Kind == record.Number || v.Kind == record.Decimal) && !strings.ContainsAny(string(v.Text), ".eE")
}

// Bytes takes a string for Base64, which is how JSON holds bytes.
func Bytes(v *record.Value) ([]byte, error) {
	switch v.Kind {
	case record.Bytes:
		return v.Text, nil
	case record.String:
		data, err := base64.StdEncoding.AppendDecode([]byte{}, v.Text)
		if err != nil {
			return nil, errors.New("is a string that is not Base64, but the schema wants bytes")
		}
		return data, nil
	}
	return nil, Mismatch(v, record.Bytes)
}

// Budget bounds what one record expands to, since a schema can make many values of few bytes.
type Budget struct{ left int }

// NewBudget allows for a record's size and for the number of fields that its schema declares.
func NewBudget(bytes, fields int) Budget {
	return Budget{min(1024+fields+32*bytes, record.MaxValues)}
}

// Spend takes n values at a depth.
func (b *Budget) Spend(n int64, depth int) error {
	if depth >= record.MaxDepth {
		return ErrDepth
	}
	if n < 0 || n > int64(b.left) {
		return fmt.Errorf("expands to more than 32 values a byte, or %d in all", record.MaxValues)
	}
	b.left -= int(n)
	return nil
}

// ErrDepth refuses a value that is nested too deep.
var ErrDepth = fmt.Errorf("is nested more than %d deep", record.MaxDepth)
