// Package bytype looks things up by event type.
package bytype

import "strings"

// Map has types for keys. A key that ends in * is a prefix.
type Map[T any] map[string]T

// Lookup prefers the type itself, and then the longest prefix.
func (m Map[T]) Lookup(eventType string) (value T, found bool) {
	if value, found = m[eventType]; found {
		return value, true
	}
	longest := -1
	for pattern, candidate := range m {
		if prefix, ok := strings.CutSuffix(pattern, "*"); ok && len(prefix) > longest && strings.HasPrefix(eventType, prefix) {
			value, longest = candidate, len(prefix)
		}
	}
	return value, longest >= 0
}
