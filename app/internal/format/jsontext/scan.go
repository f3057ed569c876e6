package jsontext

import (
	"encoding/binary"
	"math/bits"
)

// These serve a parser that builds values as it checks them. Each gives -1 for text that is not valid.

// ScanString gives the index after the string whose content starts at i. If plain, it has no escape.
func ScanString(text []byte, i int) (end int, plain bool) {
	for ; i+8 <= len(text); i += 8 {
		if mask := special(binary.LittleEndian.Uint64(text[i : i+8])); mask != 0 {
			i += bits.TrailingZeros64(mask) / 8
			break
		}
	}
	if i < len(text) && text[i] == '"' {
		return i + 1, true
	}
	return stringEnd(text, i), false
}

// ScanNumber gives the index after the number that starts at i, which must be inside text.
func ScanNumber(text []byte, i int) int {
	var unused Facts
	return numberEnd(text, i, &unused)
}

// SkipSpace gives the first index from i on that holds no white space.
func SkipSpace(text []byte, i int) int { return skipSpace(text, i) }
