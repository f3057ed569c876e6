package copy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/replica"
	"sluice/test/stack"
)

var oddHeaders = []kgo.RecordHeader{
	{Key: "ce_specversion", Value: []byte("1.0")}, {Key: "twice", Value: []byte{0xff, 0}}, {Key: "Content-Type", Value: []byte("text/plain")},
	{Key: "twice"}, {Key: "original_ce_id", Value: []byte{}}, {Key: "", Value: []byte("unnamed")},
}

func TestTheExampleCopiesOneClusterToAnother(t *testing.T) {
	w := newWorld(t)
	private, err := stack.StartKafka(w.ctx, stack.KafkaOptions{Properties: map[string]string{"auto.create.topics.enable": "false"}})
	require.NoError(t, err)
	t.Cleanup(private.Stop)
	east, west := w.shared, w.cluster(private)
	root, err := stack.Root()
	require.NoError(t, err)
	var example string
	for _, file := range []string{"components.yaml", "pipeline.yaml"} {
		text, err := os.ReadFile(filepath.Join(root, "examples", "copy", file))
		require.NoError(t, err)
		example += "---\n" + string(text)
	}
	w.write(strings.NewReplacer("localhost:9092", east.brokers, "localhost:9192", west.brokers, "'store", "'"+w.name, "east-to-west", w.name).Replace(example))
	orders, later := w.name+".orders", w.name+".later"
	w.must("topics", "create", orders, "--partitions", "6", "--config", "cleanup.policy=compact", "--config", "max.message.bytes=2000000",
		"--resources-path", w.resources, "--component", "east")
	east.produce(orders,
		&kgo.Record{Partition: 5, Key: []byte("a"), Value: []byte{0xff, 0xfe, 0}, Headers: oddHeaders, Timestamp: time.UnixMilli(1644439200123)},
		&kgo.Record{Partition: 5, Key: []byte("tombstone")}, valued(5, "empty", ""), valued(0, "", "empty key"), valued(2, "a", "the same key elsewhere"))
	copied := func(topics ...string) {
		t.Helper()
		w.eventually(func(t *assert.CollectT) {
			for _, topic := range topics {
				require.Equal(t, east.content(t, topic), west.content(t, topic))
			}
		})
	}

	r := w.start(replica.Sidecar)
	copied(orders)
	described, err := west.admin.DescribeTopicConfigs(w.ctx, orders)
	require.NoError(t, err)
	settings := map[string]string{}
	for _, setting := range described[0].Configs {
		settings[setting.Key] = setting.MaybeValue()
	}
	require.Subset(t, settings, map[string]string{"cleanup.policy": "compact", "max.message.bytes": "2000000"})

	w.must("pause", w.name, "--partition", orders+"-0", "--server", r.URL)
	_, err = east.admin.UpdatePartitions(w.ctx, 20, orders)
	require.NoError(t, err)
	east.create(later, 2)
	// Partition 18 joins the running lane of partition 2, and partition 7 opens a lane.
	east.produce(orders, valued(0, "b", "held back"), valued(7, "c", "new lane"), valued(18, "d", "old lane"))
	east.produce(later, &kgo.Record{Partition: 1, Value: []byte("no key")})
	copied(later)
	w.eventually(func(t *assert.CollectT) {
		want := east.content(t, orders)
		want[0] = want[0][:1]
		require.Equal(t, want, west.content(t, orders))
	})
	w.must("resume", w.name, "--server", r.URL)
	copied(orders)
	w.eventually(func(t *assert.CollectT) {
		lags, err := east.admin.Lag(w.ctx, "sluice."+w.name)
		require.NoError(t, err)
		require.Len(t, lags["sluice."+w.name].Lag[orders], 20)
		require.Zero(t, lags["sluice."+w.name].Lag.Total())
	})

	code, err := r.App.Terminate(w.ctx)
	require.NoError(t, err)
	require.Zero(t, code)
	east.produce(orders, valued(5, "e", "while it was down"))
	w.runToEnd(replica.Embedded, 0)
	require.Equal(t, east.content(t, orders), west.content(t, orders))
}

func TestWhatCannotBeCopiedIsRefusedOrPutAside(t *testing.T) {
	w := newWorld(t)
	kafka, from := w.shared, w.name+".from"
	kafka.create(from, 3)
	kafka.create(w.name+".narrow", 2)
	bad := valued(2, "k", fmt.Sprintf(`{"to":%q}`, strings.Repeat("x", 249)))
	bad.Headers = oddHeaders
	kafka.produce(from, bad, valued(2, "k", fmt.Sprintf(`{"to":%q}`, w.name)))
	source := fmt.Sprintf("topics: [%s], component: ", from)
	// No check can tell that this names the same cluster.
	alias := replica.KafkaComponent("alias", "pubsub.kafka", strings.ReplaceAll(kafka.brokers, "127.0.0.1", "localhost"), "name: version, value: 3.6.0")
	w.write(w.components(replica.Embedded) + alias +
		w.pipeline("-loop", source+"alias", "topic: $source") +
		w.pipeline("-routed-loop", source+"kafka", "topic: $source", "transforms: [{route: {expression: source}}]") +
		w.pipeline("-narrow", source+"kafka", fmt.Sprintf("topic: %s.narrow, createTopic: false", w.name)) +
		w.pipeline("-routed", source+"alias", "topic: $source.routed", "transforms: [{route: {expression: value.to}}]", "deadLetter: {topic: $source.errors}"))
	log := w.runToEnd(replica.Embedded, 1)
	require.Contains(t, log, w.name+"-loop: the pipeline would feed itself")
	require.Regexp(t, `-routed-loop.*feed itself`, log)
	require.Contains(t, log, "has 2 partitions and its source has 3")
	require.Len(t, kafka.read(t, from)[2], 2)
	require.Empty(t, kafka.read(t, w.name+".narrow"))
	require.Len(t, kafka.read(t, w.name+".routed")[2], 1)
	letters := kafka.read(t, from+".errors")
	require.Len(t, letters, 1)
	for _, letter := range letters {
		require.Equal(t, bad.Value, letter[0].Value)
		require.Equal(t, oddHeaders, letter[0].Headers[:len(oddHeaders)])
		require.Contains(t, string(letter[0].Headers[len(oddHeaders)].Value), "xxx.routed")
	}
}

func TestAnIdleCopyOfTransactionsReachesTheEndAndStopsCommitting(t *testing.T) {
	w := newWorld(t)
	kafka, first, second, third := w.shared, w.name+".1", w.name+".2", w.name+".3"
	kafka.create(first, 1)
	kafka.create(second, 1)
	kafka.produce(first, valued(0, "k", "v"))
	w.write(w.components(replica.Embedded) +
		w.pipeline("-a", "component: kafka, topics: ["+first+"]", "topic: "+second) +
		w.pipeline("-b", "component: kafka, topics: ["+second+"]", "topic: "+third+", format: cloudevents"))
	w.start(replica.Embedded)
	w.eventually(func(t *assert.CollectT) {
		committed, err := kafka.admin.FetchOffsets(w.ctx, "sluice."+w.name+"-b")
		require.NoError(t, err)
		require.EqualValues(t, 2, committed[second][0].At, "past the record and its marker")
	})
	require.Contains(t, string(kafka.read(t, third)[0][0].Value), fmt.Sprintf(`"source":"/kafka/%s/0","type":"org.apache.kafka.record"`, second))
	written := func(t require.TestingT) (total int64) {
		ends, err := kafka.admin.ListEndOffsets(w.ctx, w.name+".state")
		require.NoError(t, err)
		ends.Each(func(end kadm.ListedOffset) { total += end.Offset })
		return total
	}
	w.eventually(func(t *assert.CollectT) {
		before := written(t)
		time.Sleep(2 * time.Second)
		require.Equal(t, before, written(t))
	})
}

func TestTopicCommands(t *testing.T) {
	w := newWorld(t)
	w.write(w.components(replica.Embedded))
	topics := func(args ...string) []string {
		return append(append([]string{"topics"}, args...), "--resources-path", w.resources, "-o", "json")
	}
	becomes := func(result string, args ...string) {
		require.JSONEq(t, fmt.Sprintf(`{"topics":[{"name":%q,"result":%q}]}`, w.name, result), w.must(topics(args...)...))
	}
	refused := func(reason string, args ...string) {
		output, err := w.sluice(topics(args...)...)
		require.Error(t, err)
		require.Contains(t, output, reason)
	}
	becomes("created", "create", w.name, "--partitions", "3", "--config", "retention.ms=-1")
	w.eventually(func(t *assert.CollectT) {
		output, _ := w.sluice("topics", "list", "--resources-path", w.resources)
		require.Regexp(t, w.name+` +3 +1`, output)
	})
	becomes("exists", "create", w.name, "--partitions", "3", "--config", "retention.ms=-1")
	refused("exists with 3 partitions", "create", w.name, "--partitions", "4")
	refused("exists with retention.ms", "create", w.name, "--config", "retention.ms=5")
	refused("belongs to the state store", "delete", w.name, w.name+".state.guard")
	refused("belongs to the state store", "create", w.name+".state")
	refused("Kafka keeps for itself", "delete", "__"+w.name)
	refused("is not valid", "create", "a b")
	becomes("deleted", "delete", w.name)
	becomes("absent", "delete", w.name)
}

func TestAPausedPipelineMirrorsItsPosition(t *testing.T) {
	w := newWorld(t)
	kafka := w.shared
	kafka.create(w.name, 1)
	kafka.produce(w.name, valued(0, "a", "1"), valued(0, "b", "2"))
	w.write(w.components(replica.Embedded) + w.pipeline("", "component: kafka, topics: ["+w.name+"]", "topic: $source.copy"))
	r := w.start(replica.Embedded)
	mirrored := func(want int64) {
		t.Helper()
		w.eventually(func(t *assert.CollectT) {
			committed, err := kafka.admin.FetchOffsets(w.ctx, "sluice."+w.name)
			require.NoError(t, err)
			require.Equal(t, want, committed[w.name][0].At)
		})
	}
	mirrored(2)
	w.must("pause", w.name, "--server", r.URL)
	w.must("offsets", "set", w.name, "--to", "1", "--server", r.URL)
	mirrored(1)
}
