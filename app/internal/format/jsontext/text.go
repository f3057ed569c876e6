package jsontext

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"iter"
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	escapeLetters = `"\/bfnrt`
	escapedBytes  = "\"\\/\b\f\n\r\t"
	hexDigits     = "0123456789abcdef"
)

// AppendQuoted appends text, which must be valid UTF-8, as a JSON string.
func AppendQuoted(out, text []byte) []byte {
	out = append(out, '"')
	for i := escapeAt(text, 0); i < len(text); i = escapeAt(text, 0) {
		c := text[i]
		out = append(out, text[:i]...)
		if known := strings.IndexByte(escapedBytes, c); known >= 0 {
			out = append(out, '\\', escapeLetters[known])
		} else {
			out = append(out, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
		}
		text = text[i+1:]
	}
	return append(append(out, text...), '"')
}

// escapeAt finds the first byte from i on that a JSON string cannot hold as it is.
func escapeAt(text []byte, i int) int {
	for ; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64(text[i : i+8])
		if mask := special(word) &^ word; mask != 0 {
			return i + bits.TrailingZeros64(mask)/8
		}
	}
	for uint(i) < uint(len(text)) && !needsEscape[text[i]] {
		i++
	}
	return i
}

var needsEscape = func() (table [256]bool) {
	for c := range table {
		table[c] = c < ' ' || c == '"' || c == '\\'
	}
	return table
}()

// AppendUnquoted appends the content of a valid JSON string. It fails on half a surrogate pair,
// which UTF-8 cannot hold.
func AppendUnquoted(out, quoted []byte) (_ []byte, ok bool) {
	text := quoted[1 : len(quoted)-1]
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return append(out, text...), true
		}
		out = append(out, text[:i]...)
		char, size := unescape(text[i:])
		text = text[i+size:]
		if utf16.IsSurrogate(char) {
			low, size := unescape(text)
			if char = utf16.DecodeRune(char, low); char == utf8.RuneError {
				return out, false
			}
			text = text[size:]
		}
		out = utf8.AppendRune(out, char)
	}
}

// unescape reads the escape that text starts with. Its size is 0 if there is none.
func unescape(text []byte) (char rune, size int) {
	if len(text) < 2 || text[0] != '\\' {
		return 0, 0
	}
	if known := strings.IndexByte(escapeLetters, text[1]); known >= 0 {
		return rune(escapedBytes[known]), 2
	}
	if text[1] != 'u' || len(text) < 6 {
		return 0, 0
	}
	var unit [2]byte
	if _, err := hex.Decode(unit[:], text[2:6]); err != nil {
		return 0, 0
	}
	return rune(unit[0])<<8 | rune(unit[1]), 6
}

// Members yields the quoted name and the value of each member, as written. The text must be
// valid; if it is not an object there are no members.
func Members(text []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		i := skipSpace(text, 0)
		for text[i] == '{' || text[i] == ',' {
			nameStart := skipSpace(text, i+1)
			if text[nameStart] == '}' {
				return
			}
			nameEnd := stringEnd(text, nameStart+1)
			start := skipSpace(text, skipSpace(text, nameEnd)+1)
			end := memberEnd(text, start)
			if !yield(text[nameStart:nameEnd], text[start:end]) {
				return
			}
			i = skipSpace(text, end)
		}
	}
}

// memberEnd gives the index after the member's value that starts at i.
func memberEnd(text []byte, i int) int {
	for depth := 0; ; i++ {
		switch c := text[i]; {
		case c == '"':
			i = stringEnd(text, i+1) - 1
		case depth == 0 && (c == ',' || c == '}' || isSpace(c)):
			return i
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
}
