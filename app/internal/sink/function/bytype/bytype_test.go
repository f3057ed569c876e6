package bytype

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheLongestMatchWins(t *testing.T) {
	m := Map[int]{"a*": 1, "a.b*": 2, "a.b.c": 3}
	for eventType, want := range map[string]int{"": 0, "b": 0, "A": 0, "a": 1, "a.": 1, "a.b": 2, "a.b.cd": 2, "a.b.c": 3} {
		got, found := m.Lookup(eventType)
		require.Equal(t, want, got, eventType)
		require.Equal(t, want != 0, found, eventType)
	}
}
