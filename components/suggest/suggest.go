// Package suggest finds the valid name that a mistyped one was meant to be.
package suggest

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest gives the name in valid that is fewest edits from typed, whatever the letter case.
// It gives "" if valid is empty.
func Nearest(typed string, valid []string) string {
	if len(valid) == 0 {
		return ""
	}
	typed = strings.ToLower(typed)
	distance := func(name string) int { return levenshtein.ComputeDistance(typed, strings.ToLower(name)) }
	return slices.MinFunc(slices.Sorted(slices.Values(valid)), func(a, b string) int { return distance(a) - distance(b) })
}

// Meant gives the valid name that typed is a slip of, or "" if none is that near.
func Meant(typed string, valid []string) string {
	nearest := Nearest(typed, valid)
	if levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(nearest)) > min(2, len(nearest)/2) {
		return ""
	}
	return nearest
}
