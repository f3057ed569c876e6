package chaos

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/test/replica"
	"sluice/test/stack"
)

func TestEachFaultOnce(t *testing.T) {
	t.Parallel()
	deck := deckFor(replica.Sidecar, 1)
	w := newWorld(t, stack.KafkaOptions{TransactionVersion: 1})
	require.True(t, w.try(plan{mode: replica.Sidecar, deck: deck, faults: len(deck), records: 200_000}).ExactlyOnce())
}

func TestTheCheckerFailsWithoutTheETagComparison(t *testing.T) {
	t.Parallel()
	binary := buildWithout(t, "components/kafkatxn/entry.go", "c.expect != nil && *c.expect != current")
	w := newWorld(t, stack.KafkaOptions{})
	// The fault bites only if the frozen replica has several calls in flight, which takes some tries.
	report := w.try(plan{mode: replica.Sidecar, deck: []fault{zombieCalls}, faults: 20, untilDoubled: true, binary: binary})
	require.False(t, report.ExactlyOnce())
	require.Positive(t, report.Doubled)
}

// buildWithout builds a sluice in which a condition is never true.
func buildWithout(t *testing.T, file, condition string) string {
	root, err := stack.Root()
	require.NoError(t, err)
	file = filepath.Join(root, file)
	source, err := os.ReadFile(file)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), condition))

	mutant, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
	require.NoError(t, os.WriteFile(mutant, []byte(strings.Replace(string(source), condition, "false && "+condition, 1)), 0o600))
	replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{file: mutant}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(overlay, replacements, 0o600))
	binary, err := replica.BuildWith(t.Context(), "-overlay", overlay)
	require.NoError(t, err)
	return binary
}
