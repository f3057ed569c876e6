// Package jsontext checks, splits and quotes JSON without decoding it and without allocating.
// It imports nothing of sluice's. No library does for Inspect: sonic and jsoniter accept control
// characters in strings, segmentio/encoding has no depth limit, and encoding/json is six times slower.
package jsontext

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// MaxDepth is the deepest nesting that counts as valid. It leaves room for an envelope under the
// 1000 levels that Java's Jackson reads.
const MaxDepth = 512

// Facts is what one pass over a text finds. All are false if the text is not valid.
type Facts struct {
	// Valid means one JSON value in well-formed UTF-8, nested at most MaxDepth deep.
	Valid bool
	// HasMember means an object with the wanted member, its name written without escapes.
	HasMember bool
	// HugeExponent means a number such as 1e10000 or 0.1e39, on which jsoniter, and so the
	// CloudEvents Go SDK, can fail even when it only skips the value.
	HugeExponent bool
}

const invalid = -1

// Inspect validates text, and looks for a top-level member on the way. It is a state machine
// with one label a state, so that nesting costs no stack.
func Inspect(text []byte, member string) Facts {
	var (
		facts    = Facts{Valid: true}
		inObject [MaxDepth + 1]bool
		depth, i int
		start    int
	)

value:
	if uint(i) >= uint(len(text)) {
		return Facts{}
	}
	switch c := text[i]; c {
	case '"':
		i = stringEnd(text, i+1)
	case '{', '[':
		if depth == MaxDepth {
			return Facts{}
		}
		i = skipSpace(text, i+1)
		if i < len(text) && text[i] == c+2 { // its closing bracket
			i++
			break
		}
		depth++
		inObject[depth] = c == '{'
		if c == '{' {
			goto name
		}
		goto value
	case 't':
		i = literalEnd(text, i, "true")
	case 'f':
		i = literalEnd(text, i, "false")
	case 'n':
		i = literalEnd(text, i, "null")
	case ' ', '\t', '\r', '\n':
		i = skipSpace(text, i)
		goto value
	default:
		i = numberEnd(text, i, &facts)
	}

afterValue:
	if uint(i) >= uint(len(text)) {
		if i == invalid || depth > 0 {
			return Facts{}
		}
		return facts
	}
	switch c := text[i]; {
	case c == ',' && depth > 0:
		i++
		if !inObject[depth] {
			goto value
		}
	case c == '}' && inObject[depth], c == ']' && depth > 0 && !inObject[depth]:
		depth--
		i++
		goto afterValue
	case isSpace(c):
		i = skipSpace(text, i)
		goto afterValue
	default:
		return Facts{}
	}

name:
	i = skipSpace(text, i)
	if i >= len(text) || text[i] != '"' {
		return Facts{}
	}
	start = i + 1
	if i = stringEnd(text, start); i == invalid {
		return Facts{}
	}
	if i-1-start == len(member) && depth == 1 && string(text[start:i-1]) == member {
		facts.HasMember = true
	}
	i = skipSpace(text, i)
	if i >= len(text) || text[i] != ':' {
		return Facts{}
	}
	i++
	goto value
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r') }

func skipSpace(text []byte, i int) int {
	for uint(i) < uint(len(text)) && isSpace(text[i]) {
		i++
	}
	return i
}

func literalEnd(text []byte, i int, literal string) int {
	if end := i + len(literal); end <= len(text) && string(text[i:end]) == literal {
		return end
	}
	return invalid
}

// special sets the top bit of the first of eight bytes that is a quote, a backslash, a control
// character or not ASCII. Bits above that one mean nothing.
func special(word uint64) uint64 {
	const ones = 0x0101010101010101
	// Flipping bit 1 moves the quote to 0x20, next to the control characters.
	return ((word ^ ones*0x02) - ones*0x21 | ((word ^ ones*'\\') - ones) | word) & (ones * 0x80)
}

// plainEnd finds the first byte from i on that a JSON string cannot hold as it is, or that is not ASCII.
func plainEnd(text []byte, i int) int {
	for ; i+8 <= len(text); i += 8 {
		if mask := special(binary.LittleEndian.Uint64(text[i : i+8])); mask != 0 {
			return i + bits.TrailingZeros64(mask)/8
		}
	}
	for i < len(text) && text[i] >= ' ' && text[i] < utf8.RuneSelf && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

// stringEnd gives the index after the closing quote of the string whose content starts at i.
func stringEnd(text []byte, i int) int {
	// Most strings are plain, and end here without a further call.
	for ; i+8 <= len(text); i += 8 {
		if mask := special(binary.LittleEndian.Uint64(text[i : i+8])); mask != 0 {
			if i += bits.TrailingZeros64(mask) / 8; text[i] == '"' {
				return i + 1
			}
			break
		}
	}
	for {
		if i = plainEnd(text, i); i >= len(text) {
			return invalid
		}
		switch c := text[i]; {
		case c == '"':
			return i + 1
		case c == '\\':
			_, size := unescape(text[i:])
			if size == 0 {
				return invalid
			}
			i += size
		case c < ' ':
			return invalid
		default:
			start := i
			if i = escapeAt(text, i); !utf8.Valid(text[start:i]) {
				return invalid
			}
		}
	}
}

func digitsEnd(text []byte, i int) int {
	for uint(i) < uint(len(text)) && text[i]-'0' <= 9 {
		i++
	}
	return i
}

func numberEnd(text []byte, start int, facts *Facts) int {
	first := start
	if text[first] == '-' {
		first++
	}
	i := digitsEnd(text, first)
	if i == first || text[first] == '0' && i > first+1 {
		return invalid
	}
	if i < len(text) && text[i] == '.' {
		first = i + 1
		if i = digitsEnd(text, first); i == first {
			return invalid
		}
	}
	if i == len(text) || text[i]|0x20 != 'e' {
		return i
	}

	first = i + 1
	if first < len(text) && (text[first] == '+' || text[first] == '-') {
		first++
	}
	if i = digitsEnd(text, first); i == first {
		return invalid
	}
	limit := 9999
	if text[start] == '0' && text[first-1] != '-' {
		limit = 38 // jsoniter reads a number that starts with 0 as a float32
	}
	exponent := 0
	for _, digit := range text[first:i] {
		if exponent = exponent*10 + int(digit-'0'); exponent > limit {
			facts.HugeExponent = true
			break
		}
	}
	return i
}
