// Package javatext writes numbers as Java does, so that keys and headers stay the same after a move from Kafka Connect.
package javatext

import (
	"bytes"
	"math"
	"strconv"
)

// AppendFloat is Double.toString, or with 32 bits Float.toString.
func AppendFloat(to []byte, f float64, bits int) []byte {
	var room [32]byte
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(to, "NaN"...)
	case math.IsInf(f, 1):
		return append(to, "Infinity"...)
	case math.IsInf(f, -1):
		return append(to, "-Infinity"...)
	case size == 0 || size >= 1e-3 && size < 1e7:
		return appendWithPoint(to, strconv.AppendFloat(room[:0], f, 'f', -1, bits))
	}
	digits, exponent, _ := bytes.Cut(strconv.AppendFloat(room[:0], f, 'e', -1, bits), []byte("e"))
	if to = append(appendWithPoint(to, digits), 'E'); exponent[0] == '-' {
		to = append(to, '-')
	}
	return append(to, bytes.TrimLeft(exponent, "+-0")...)
}

func appendWithPoint(to, digits []byte) []byte {
	if to = append(to, digits...); bytes.IndexByte(digits, '.') < 0 {
		return append(to, ".0"...)
	}
	return to
}
