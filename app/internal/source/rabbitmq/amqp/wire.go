package amqp

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Type codes, from section 1.6 of the AMQP 1.0 specification.
const (
	codeDescribed  = 0x00
	codeNull       = 0x40
	codeTrue       = 0x41
	codeFalse      = 0x42
	codeUint0      = 0x43
	codeUlong0     = 0x44
	codeList0      = 0x45
	codeUbyte      = 0x50
	codeByte       = 0x51
	codeSmallUint  = 0x52
	codeSmallUlong = 0x53
	codeSmallInt   = 0x54
	codeSmallLong  = 0x55
	codeBoolean    = 0x56
	codeUshort     = 0x60
	codeShort      = 0x61
	codeUint       = 0x70
	codeInt        = 0x71
	codeFloat      = 0x72
	codeChar       = 0x73
	codeDecimal32  = 0x74
	codeUlong      = 0x80
	codeLong       = 0x81
	codeDouble     = 0x82
	codeTimestamp  = 0x83
	codeDecimal64  = 0x84
	codeDecimal128 = 0x94
	codeUUID       = 0x98

	// Each of these has a twin, with the bit wide set, whose size and count take four bytes.
	codeBinary = 0xa0
	codeString = 0xa1
	codeSymbol = 0xa3
	codeList   = 0xc0
	codeMap    = 0xc1
	codeArray  = 0xe0
	wide       = 0x10
)

var (
	errTruncated = errors.New("a value runs past the end of what holds it")
	errCount     = errors.New("a list, map or array does not hold the number of items that it declares")
)

// value is one encoded value. Its data is what follows the code and the size; for a described
// value, that is the descriptor and the value.
type value struct {
	data []byte
	code byte
}

var null = value{code: codeNull}

func (v value) is(code byte) bool { return v.code&^wide == code }
func (v value) isText() bool      { return v.is(codeString) || v.is(codeSymbol) }
func (v value) isList() bool      { return v.is(codeList) || v.code == codeList0 }
func (v value) isCompound() bool {
	return v.code >= codeList || v.code == codeList0 || v.code == codeDescribed
}

func (v value) unsigned() (n uint64) {
	for _, b := range v.data {
		n = n<<8 | uint64(b)
	}
	return n
}

func (v value) signed() int64 {
	unused := 64 - 8*len(v.data)
	return int64(v.unsigned()<<unused) >> unused
}

// reader walks one message. It keeps the first error, and yields nulls for what it cannot read,
// so that callers need to check only once.
type reader struct {
	arena *Arena
	err   error
	// emptyItems is how many more array items without a width the message may hold.
	emptyItems int
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// next splits off the first value.
func (r *reader) next(in []byte) (_ value, rest []byte) {
	if len(in) == 0 {
		r.fail(errTruncated)
		return null, nil
	}
	// Nearly every value that is not null has a size of one byte.
	if code := in[0]; code >= codeBinary && code&wide == 0 && len(in) >= 2 && r.err == nil {
		if end := 2 + int(in[1]); end <= len(in) {
			return value{in[2:end:end], code}, in[end:]
		}
	}
	if in[0] != codeDescribed {
		return r.bare(in[0], in[1:])
	}
	// A loop, because descriptors can be stacked deeper than any call stack.
	rest = in[1:]
	for missing := 2; missing > 0; {
		switch {
		case len(rest) == 0 || r.err != nil:
			r.fail(errTruncated)
			return null, nil
		case rest[0] == codeDescribed:
			rest = rest[1:]
			missing++
		default:
			_, rest = r.bare(rest[0], rest[1:])
			missing--
		}
	}
	return value{in[1 : len(in)-len(rest)], codeDescribed}, rest
}

// bare splits off a value whose code is known. The code's high nibble gives the width.
func (r *reader) bare(code byte, in []byte) (_ value, rest []byte) {
	var size uint64
	switch nibble := code >> 4; {
	case nibble >= 0xa:
		size, in = r.length(code, in)
	case nibble >= 4:
		size = 1 << (nibble - 4) >> 1
	default:
		r.fail(unknownCode(code))
	}
	if size > uint64(len(in)) || r.err != nil {
		r.fail(errTruncated)
		return null, nil
	}
	return value{in[:size:size], code}, in[size:]
}

func unknownCode(code byte) error { return fmt.Errorf("0x%02x is not a type code", code) }

// length reads a size or a count.
func (r *reader) length(code byte, in []byte) (_ uint64, rest []byte) {
	switch {
	case code&wide == 0 && len(in) >= 1:
		return uint64(in[0]), in[1:]
	case code&wide != 0 && len(in) >= 4:
		return uint64(binary.BigEndian.Uint32(in)), in[4:]
	}
	r.fail(errTruncated)
	return 0, nil
}

// items is what is left of a list or a map.
type items struct {
	rest []byte
	left int
}

func (r *reader) open(v value) items {
	if v.code == codeList0 || v.code == codeNull {
		return items{}
	}
	count, rest := r.length(v.code, v.data)
	if count > uint64(len(rest)) || count == 0 && len(rest) > 0 || v.is(codeMap) && count%2 == 1 {
		r.fail(errCount)
		return items{}
	}
	return items{rest, int(count)}
}

// take gives null past the end, which is what a field means when a list leaves it off.
func (r *reader) take(from *items) (item value) {
	if from.left == 0 {
		return null
	}
	item, from.rest = r.next(from.rest)
	from.left--
	if from.left == 0 && len(from.rest) > 0 {
		r.fail(errCount)
	}
	if r.err != nil {
		from.left = 0
	}
	return item
}

// skipNulls passes over the fields that a list leaves empty, but for its last.
func (from *items) skipNulls() (skipped int) {
	for skipped < from.left-1 && skipped < len(from.rest) && from.rest[skipped] == codeNull {
		skipped++
	}
	from.rest, from.left = from.rest[skipped:], from.left-skipped
	return skipped
}

// lookup finds a text key in a map.
func (r *reader) lookup(in items, name string) value {
	for in.left > 0 {
		if key, item := r.take(&in), r.take(&in); key.isText() && string(key.data) == name {
			return item
		}
	}
	return null
}
