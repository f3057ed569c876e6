//go:build long

package e2e

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/replica"
	"sluice/test/stack"
)

func TestADatastreamBetweenTwoClustersOutlivesAReplica(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	other, err := stack.StartKafka(b.ctx, stack.KafkaOptions{})
	require.NoError(t, err)
	t.Cleanup(other.Stop)
	destination := *b
	destination.brokers = other.Brokers()
	destination.admin = kadm.NewClient(destination.kafkaClient())
	const partitions, rounds, each = 4, 20, 500
	first, api := b.runBrooklin(replica.Embedded, partitions)
	second := b.start(replica.Options{Mode: replica.Embedded, Args: []string{"--brooklin-state-topic", b.name + ".positions"}})
	datastream := with(api.datastream(nil), connectorConfig{"destination": connectionTo("kafka://" + other.Brokers() + "/" + api.source)})
	api.require(201, "POST", "/datastream", datastream)
	api.url = second.URL
	port := func(r *replica.Replica) string { return r.URL[strings.LastIndex(r.URL, ":"):] }
	api.await("/diag?q=allStatus&type=connector&scope=kafka&content=partitions", port(first)+`\"`, port(second)+`\"`)

	for round := range rounds {
		var records []*kgo.Record
		for i := range partitions * each {
			records = append(records, &kgo.Record{Topic: api.source, Partition: int32(i % partitions), Value: []byte(strconv.Itoa(round*each + i/partitions))})
		}
		require.NoError(t, api.producer.ProduceSync(b.ctx, records...).FirstErr())
		if round == rounds/2 {
			destination.records(api.source, 1)
			first.App.Kill()
		}
	}
	next := map[int32]int{}
	for _, r := range destination.records(api.source, partitions*rounds*each) {
		require.Equal(t, strconv.Itoa(next[r.Partition]), string(r.Value))
		next[r.Partition]++
	}
	for cluster, holdsPositions := range map[*bridge]bool{b: false, &destination: true} {
		topics, err := cluster.admin.ListTopics(b.ctx)
		require.NoError(t, err)
		assert.Equal(t, holdsPositions, topics.Has(b.name+".positions"))
	}

	// A creation that fails leaves nothing behind, and a deletion needs no destination.
	other.Nodes[0].Kill()
	api.require(200, "DELETE", api.path, nil)
	assert.Contains(t, api.require(500, "POST", "/datastream", datastream).text, "cannot start")
	api.require(404, "GET", api.path, nil)
}
