package conformance

import (
	"testing"

	statesuite "github.com/dapr/components-contrib/tests/conformance/state"
	"github.com/stretchr/testify/require"

	"sluice/components/kafkatxn"
	"sluice/test/stack"
)

func TestStateSuite(t *testing.T) {
	t.Parallel()
	config, err := statesuite.NewTestConfig("kafka-txn", []string{"transaction", "ttl", "etag", "first-write"}, nil)
	require.NoError(t, err)
	host, _ := newHost(t)
	store := kafkatxn.NewStore(host)
	defer store.Close()
	statesuite.ConformanceTests(t, merged(sharedKafka(t), settings{"topic": stack.Name(t)}), store, config)
}
