package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/harness"
	"sluice/test/kafkatest"
	"sluice/test/replica"
	"sluice/test/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

// bridge is one pipeline with its stream and topic, all of one name.
type bridge struct{ *harness.World }

func newBridge(t *testing.T) *bridge { return newBridgeIn(harness.New(t)) }

func newBridgeIn(w *harness.World) *bridge {
	w.CommandEnv = []string{"RABBIT_PASSWORD=guest"}
	w.Rabbit().Create(w.Name)
	return &bridge{w}
}

// inModes runs a test in each mode, beside the other tests.
func inModes(t *testing.T, test func(*bridge, replica.Mode), modes ...replica.Mode) {
	t.Parallel()
	for _, mode := range modes {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			test(newBridge(t), mode)
		})
	}
}

// pipeline reads the bridge's stream, and any others, into its topic. source and sink add settings.
func (b *bridge) pipeline(source, sink string, more ...string) string {
	if !strings.Contains(source, "treams:") {
		source += fmt.Sprintf(" streams: [%s],", b.Name)
	}
	return replica.Pipeline(b.Name, fmt.Sprintf("%s addresses: [%q]", source, b.Rabbit().StreamAddr()), sink+" topic: "+b.Name, more...)
}

func (b *bridge) configure(mode replica.Mode, source, sink string, more ...string) {
	b.Configure(mode, b.pipeline(source, sink, more...))
}

// requireValues is for the raw format.
func (b *bridge) requireValues(want ...string) {
	b.T.Helper()
	require.Equal(b.T, want, kafkatest.Values(b.Kafka.Read(b.Name, len(want))))
}

// awaitPartition waits until a replica shows a stream in a state.
func (b *bridge) awaitPartition(r *replica.Replica, stream, state string) (found replica.Partition, ready bool) {
	b.T.Helper()
	harness.Eventually(b.T, func(t *assert.CollectT) {
		readiness, err := r.Readiness(b.Ctx)
		require.NoError(t, err)
		for _, partition := range readiness.Partitions() {
			if partition.Name == stream {
				found, ready = partition, readiness.Ready
			}
		}
		require.Equal(t, state, found.State)
	})
	return found, ready
}
