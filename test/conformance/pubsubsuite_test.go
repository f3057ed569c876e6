// The suite has a data race of its own: it changes its map of awaited messages outside its lock.
//go:build !race

package conformance

import (
	"testing"

	pubsubsuite "github.com/dapr/components-contrib/tests/conformance/pubsub"
	"github.com/stretchr/testify/require"

	"sluice/components/kafkatxn"
)

func TestPubSubSuite(t *testing.T) {
	t.Parallel()
	config, err := pubsubsuite.NewTestConfig("kafka-txn", []string{"bulkpublish"}, map[string]any{
		"testTopicName":          newTopic(t, 3, nil),
		"testMultiTopic1Name":    newTopic(t, 1, nil),
		"testMultiTopic2Name":    newTopic(t, 1, nil),
		"publishMetadata":        settings{"partitionKey": "one"},
		"checkInOrderProcessing": true,
		"waitDurationToPublish":  "100ms",
	})
	require.NoError(t, err)
	host, _ := newHost(t)
	pubsubsuite.ConformanceTests(t, merged(sharedKafka(t), quickGroup(t)), kafkatxn.NewPubSub(host), config)
}
