//go:build long

package e2e

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/kafkatest"
	"sluice/test/replica"
	"sluice/test/stack"
)

func TestADatastreamBetweenTwoClustersOutlivesAReplica(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	other := kafkatest.Start(t, stack.KafkaOptions{})
	const partitions, rounds, each = 4, 20, 500
	first, api := b.runBrooklin(replica.Embedded, partitions)
	second := b.Start(replica.Options{Mode: replica.Embedded, Args: []string{"--brooklin-state-topic", b.Name + ".positions"}})
	datastream := with(api.datastream(nil), connectorConfig{"destination": connectionTo("kafka://" + other.Brokers() + "/" + api.source)})
	api.require(201, "POST", "/datastream", datastream)
	api.url = second.URL
	port := func(r *replica.Replica) string { return r.URL[strings.LastIndex(r.URL, ":"):] }
	api.await("/diag?q=allStatus&type=connector&scope=kafka&content=partitions", port(first)+`\"`, port(second)+`\"`)

	for round := range rounds {
		var records []*kgo.Record
		for i := range partitions * each {
			records = append(records, &kgo.Record{Partition: int32(i % partitions), Value: []byte(strconv.Itoa(round*each + i/partitions))})
		}
		b.Kafka.Produce(api.source, records...)
		if round == rounds/2 {
			other.Read(api.source, 1)
			first.App.Kill()
		}
	}
	next := map[int32]int{}
	for _, r := range other.Read(api.source, partitions*rounds*each) {
		require.Equal(t, strconv.Itoa(next[r.Partition]), string(r.Value))
		next[r.Partition]++
	}
	for cluster, holdsPositions := range map[*kafkatest.Cluster]bool{b.Kafka: false, other: true} {
		topics, err := cluster.Admin.ListTopics(b.Ctx)
		require.NoError(t, err)
		assert.Equal(t, holdsPositions, topics.Has(b.Name+".positions"))
	}

	// A creation that fails leaves nothing behind, and a deletion needs no destination.
	other.Nodes[0].Kill()
	api.require(200, "DELETE", api.path, nil)
	assert.Contains(t, api.require(500, "POST", "/datastream", datastream).text, "cannot start")
	api.require(404, "GET", api.path, nil)
}
