package copy

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/harness"
	"sluice/test/kafkatest"
	"sluice/test/replica"
	"sluice/test/stack"
)

var oddHeaders = []kgo.RecordHeader{
	{Key: "ce_specversion", Value: []byte("1.0")}, {Key: "twice", Value: []byte{0xff, 0}}, {Key: "Content-Type", Value: []byte("text/plain")},
	{Key: "twice"}, {Key: "original_ce_id", Value: []byte{}}, {Key: "", Value: []byte("unnamed")},
}

func TestTheExampleCopiesOneClusterToAnother(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	east, west := w.Kafka, kafkatest.Start(t, stack.KafkaOptions{Properties: map[string]string{"auto.create.topics.enable": "false"}})
	w.Write(w.Example("copy/*.yaml", "localhost:9192", west.Brokers(), "'store", "'"+w.Name, "east-to-west", w.Name))
	orders, later := w.Name+".orders", w.Name+".later"
	w.Sluice(0, "topics", "create", orders, "--partitions", "6", "--config", "cleanup.policy=compact", "--config", "max.message.bytes=2000000",
		"--resources-path", w.Resources, "--component", "east")
	east.Produce(orders,
		&kgo.Record{Partition: 5, Key: []byte("a"), Value: []byte{0xff, 0xfe, 0}, Headers: oddHeaders, Timestamp: time.UnixMilli(1644439200123)},
		&kgo.Record{Partition: 5, Key: []byte("tombstone")}, valued(5, "empty", ""), valued(0, "", "empty key"), valued(2, "a", "the same key elsewhere"))
	holds := func(topic string, want []*kgo.Record) {
		t.Helper()
		require.Equal(t, content(want), content(west.Read(topic, len(want))))
	}
	copied := func(topic string) { t.Helper(); holds(topic, east.Read(topic, 1)) }

	r := w.Run(replica.Sidecar)
	copied(orders)
	described, err := west.Admin.DescribeTopicConfigs(w.Ctx, orders)
	require.NoError(t, err)
	settings := map[string]string{}
	for _, setting := range described[0].Configs {
		settings[setting.Key] = setting.MaybeValue()
	}
	require.Subset(t, settings, map[string]string{"cleanup.policy": "compact", "max.message.bytes": "2000000"})

	w.Sluice(0, "pause", w.Name, "--partition", orders+"-0", "--server", r.URL)
	_, err = east.Admin.UpdatePartitions(w.Ctx, 20, orders)
	require.NoError(t, err)
	east.Create(later, 2)
	// Partition 18 joins the running lane of partition 2, and partition 7 opens a lane.
	east.Produce(orders, valued(0, "b", "held back"), valued(7, "c", "new lane"), valued(18, "d", "old lane"))
	east.Produce(later, &kgo.Record{Partition: 1, Value: []byte("no key")})
	copied(later)
	holds(orders, slices.DeleteFunc(east.Read(orders, 1), func(r *kgo.Record) bool { return string(r.Value) == "held back" }))
	w.Sluice(0, "resume", w.Name, "--server", r.URL)
	copied(orders)
	harness.Eventually(w.T, func(t *assert.CollectT) {
		lags, err := east.Admin.Lag(w.Ctx, "sluice."+w.Name)
		require.NoError(t, err)
		require.Len(t, lags["sluice."+w.Name].Lag[orders], 20)
		require.Zero(t, lags["sluice."+w.Name].Lag.Total())
	})

	w.Terminate(r)
	east.Produce(orders, valued(5, "e", "while it was down"))
	w.RunToEnd(replica.Embedded, 0)
	require.Equal(t, content(east.Read(orders, 0)), content(west.Read(orders, 0)))
}

func TestWhatCannotBeCopiedIsRefusedOrPutAside(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	kafka, from := w.Kafka, w.Name+".from"
	kafka.Create(from, 3)
	kafka.Create(w.Name+".narrow", 2)
	bad := valued(2, "k", fmt.Sprintf(`{"to":%q}`, strings.Repeat("x", 249)))
	bad.Headers = oddHeaders
	kafka.Produce(from, bad, valued(2, "k", fmt.Sprintf(`{"to":%q}`, w.Name)))
	source := fmt.Sprintf("topics: [%s], component: ", from)
	// No check can tell that this names the same cluster.
	alias := replica.KafkaComponent("alias", "pubsub.kafka", strings.ReplaceAll(kafka.Brokers(), "127.0.0.1", "localhost"), "name: version, value: 3.6.0")
	w.Configure(replica.Embedded, alias+
		pipeline(w.Name+"-loop", source+"alias", "topic: $source")+
		pipeline(w.Name+"-routed-loop", source+"kafka", "topic: $source", "transforms: [{route: {expression: source}}]")+
		pipeline(w.Name+"-narrow", source+"kafka", fmt.Sprintf("topic: %s.narrow, createTopic: false", w.Name))+
		pipeline(w.Name+"-routed", source+"alias", "topic: $source.routed", "transforms: [{route: {expression: value.to}}]", "deadLetter: {topic: $source.errors}"))
	log := w.RunToEnd(replica.Embedded, 1)
	require.Contains(t, log, w.Name+"-loop: the pipeline would feed itself")
	require.Regexp(t, `-routed-loop.*feed itself`, log)
	require.Contains(t, log, "has 2 partitions and its source has 3")
	require.Len(t, byPartition(kafka.Read(from, 0))[2], 2)
	require.Empty(t, byPartition(kafka.Read(w.Name+".narrow", 0)))
	require.Len(t, byPartition(kafka.Read(w.Name+".routed", 0))[2], 1)
	letters := byPartition(kafka.Read(from+".errors", 0))
	require.Len(t, letters, 1)
	for _, letter := range letters {
		require.Equal(t, bad.Value, letter[0].Value)
		require.Equal(t, oddHeaders, letter[0].Headers[:len(oddHeaders)])
		require.Contains(t, string(letter[0].Headers[len(oddHeaders)].Value), "xxx.routed")
	}
}

func TestAnIdleCopyOfTransactionsReachesTheEndAndStopsCommitting(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	kafka, first, second, third := w.Kafka, w.Name+".1", w.Name+".2", w.Name+".3"
	kafka.Create(first, 1)
	kafka.Create(second, 1)
	kafka.Produce(first, valued(0, "k", "v"))
	w.Configure(replica.Embedded,
		pipeline(w.Name+"-a", "component: kafka, topics: ["+first+"]", "topic: "+second)+
			pipeline(w.Name+"-b", "component: kafka, topics: ["+second+"]", "topic: "+third+", format: cloudevents"))
	w.Run(replica.Embedded)
	harness.Eventually(w.T, func(t *assert.CollectT) {
		committed, err := kafka.Admin.FetchOffsets(w.Ctx, "sluice."+w.Name+"-b")
		require.NoError(t, err)
		require.EqualValues(t, 2, committed[second][0].At, "past the record and its marker")
	})
	require.Contains(t, string(byPartition(kafka.Read(third, 0))[0][0].Value), fmt.Sprintf(`"source":"/kafka/%s/0","type":"org.apache.kafka.record"`, second))
	written := func(t require.TestingT) (total int64) {
		ends, err := kafka.Admin.ListEndOffsets(w.Ctx, w.Name+".state")
		require.NoError(t, err)
		ends.Each(func(end kadm.ListedOffset) { total += end.Offset })
		return total
	}
	harness.Eventually(w.T, func(t *assert.CollectT) {
		before := written(t)
		time.Sleep(2 * time.Second)
		require.Equal(t, before, written(t))
	})
}

func TestTopicCommands(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Configure(replica.Embedded, "")
	topics := func(args ...string) []string {
		return append(append([]string{"topics"}, args...), "--resources-path", w.Resources, "-o", "json")
	}
	becomes := func(result string, args ...string) {
		require.JSONEq(t, fmt.Sprintf(`{"topics":[{"name":%q,"result":%q}]}`, w.Name, result), w.Sluice(0, topics(args...)...))
	}
	refused := func(reason string, args ...string) {
		require.Contains(t, w.Sluice(1, topics(args...)...), reason)
	}
	becomes("created", "create", w.Name, "--partitions", "3", "--config", "retention.ms=-1")
	harness.Eventually(w.T, func(t *assert.CollectT) {
		output, _ := w.Command("topics", "list", "--resources-path", w.Resources).CombinedOutput()
		require.Regexp(t, w.Name+` +3 +1`, string(output))
	})
	becomes("exists", "create", w.Name, "--partitions", "3", "--config", "retention.ms=-1")
	refused("exists with 3 partitions", "create", w.Name, "--partitions", "4")
	refused("exists with retention.ms", "create", w.Name, "--config", "retention.ms=5")
	refused("belongs to the state store", "delete", w.Name, w.Name+".state.guard")
	refused("belongs to the state store", "create", w.Name+".state")
	refused("Kafka keeps for itself", "delete", "__"+w.Name)
	refused("is not valid", "create", "a b")
	becomes("deleted", "delete", w.Name)
	becomes("absent", "delete", w.Name)
}

func TestAPausedPipelineMirrorsItsPosition(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	kafka := w.Kafka
	kafka.Create(w.Name, 1)
	kafka.Produce(w.Name, valued(0, "a", "1"), valued(0, "b", "2"))
	w.Configure(replica.Embedded, pipeline(w.Name, "component: kafka, topics: ["+w.Name+"]", "topic: $source.copy"))
	r := w.Run(replica.Embedded)
	mirrored := func(want int64) {
		t.Helper()
		harness.Eventually(w.T, func(t *assert.CollectT) {
			committed, err := kafka.Admin.FetchOffsets(w.Ctx, "sluice."+w.Name)
			require.NoError(t, err)
			require.Equal(t, want, committed[w.Name][0].At)
		})
	}
	mirrored(2)
	w.Sluice(0, "pause", w.Name, "--server", r.URL)
	w.Sluice(0, "offsets", "set", w.Name, "--to", "1", "--server", r.URL)
	mirrored(1)
}
