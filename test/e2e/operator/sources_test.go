package operator

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/harness"
	"sluice/test/kafkatest"
	"sluice/test/replica"
	"sluice/test/stack"
)

func pipeline(name, spec string) string {
	return fmt.Sprintf("---\napiVersion: sluice/v1\nkind: Pipeline\nmetadata: {name: %s}\nspec: {state: {component: offsets}, %s}\n", name, spec)
}

// Two Kafka partitions share one lane, and each is stopped, paused and moved by itself.
func TestPartitionsOfOneLane(t *testing.T) {
	w := newWorld(t)
	in, out := w.Name+".in", w.Name+".out"
	w.Kafka.Create(in, 2)
	w.Kafka.Create(out, 1)
	began := time.Now().Add(-3 * time.Hour).Truncate(time.Second)
	produce := func(partition int32, hour int, value string) {
		w.Kafka.Produce(in, &kgo.Record{Partition: partition, Value: []byte(value), Timestamp: began.Add(time.Duration(hour) * time.Hour)})
	}
	for hour, values := range [][2]string{{`{"a":1}`, `{"a":10}`}, {`{"a":2}`, `{oops`}, {`{"a":3}`, `{"a":30}`}} {
		produce(0, hour, values[0])
		produce(1, hour, values[1])
	}
	w.Configure(replica.Embedded, pipeline(w.Name, fmt.Sprintf("source: {kafka: {component: kafka, topics: [%s], lanes: 1}}, "+
		"transforms: [{rename: {a: b}}], sink: {pubsub: {component: kafka, topic: %s}}", in, out)))
	c := w.start(replica.Embedded)

	stopped, _ := c.await(w.Name, in+"-1", "stopped", 1)
	require.InDelta(t, 2*3600, stopped.OldestWaitingSeconds, 600)
	c.await(w.Name, in+"-0", "running", 3)
	require.Contains(t, c.run("peek", w.Name, "-n", "1"), "value: {oops")
	require.Regexp(t, `(?s)is a bad record: .*value: \{"b":30\}`, c.run("preview", w.Name))
	require.Contains(t, c.run("preview", w.Name, "--value", `{"a":9007199254740993}`), `value: {"b":9007199254740993}`)
	require.Contains(t, c.refused("offsets", "set", w.Name, "--to", "0"), "--partition")
	require.Contains(t, c.refused("pause", w.Name, "--partition", in+"-2"), "no partition")

	c.run("pause", w.Name, "--partition", in+"-0")
	c.await(w.Name, in+"-1", "stopped", 1)
	produce(0, 3, `{"a":4}`)
	c.run("skip", w.Name)
	c.await(w.Name, in+"-1", "running", 3)
	c.await(w.Name, in+"-0", "paused", 3)
	c.run("offsets", "set", w.Name, "--partition", in+"-0", "--to", "end")
	c.run("resume", w.Name, "--partition", in+"-0")
	produce(0, 3, `{"a":5}`)
	values := func(numbers ...int) (all []string) {
		for _, n := range numbers {
			all = append(all, `{"b":`+strconv.Itoa(n)+`}`)
		}
		return all
	}
	require.ElementsMatch(t, values(1, 2, 3, 5, 10, 30), kafkatest.Values(w.Kafka.Read(out, 6)))

	hour := func(n int) string { return began.Add(time.Duration(n) * time.Hour).Format(time.RFC3339) }
	replay := []string{"replay", w.Name, "--skip-bad-records", "--topic", out + ".again", "--from", hour(1), "--to"}
	require.Equal(t, progress{Done: 2, Total: 2, Records: 1, BadRecords: 1}, asJSON[progress](c, append(replay, hour(2))...))
	require.Equal(t, progress{Done: 4, Total: 4, Records: 2}, asJSON[progress](c, append(replay, hour(3))...))
	require.ElementsMatch(t, values(2, 3, 30), kafkatest.Values(w.Kafka.Read(out+".again", 3)))
}

func TestAnHTTPSourceBesideADeadBroker(t *testing.T) {
	w := newWorld(t)
	w.Kafka.Create(w.Name, 1, "max.message.bytes=2000")
	w.Kafka.Create(w.Name+".errors", 1, "max.message.bytes=4000")
	w.Configure(replica.Embedded, pipeline(w.Name, fmt.Sprintf("source: {http: {path: /events}}, sink: {pubsub: {component: kafka, topic: %s}}, deadLetter: {topic: $source.errors}", w.Name))+
		replica.Pipeline("down", fmt.Sprintf("addresses: [%q], streams: [unreachable]", stack.FreeAddr()), "topic: "+w.Name))
	c := w.start(replica.Embedded, "--open-ingress")

	down := asJSON[status](c, "status", "down").Pipelines[0]
	require.Equal(t, "unreachable", down.Partitions[0].Name)
	require.Nil(t, down.Partitions[0].Lag)
	require.Contains(t, strings.Join(down.Unknown, "\n"), "ends and lag: ")
	require.Contains(t, c.run("pause", "down", "--partition", "unreachable"), "paused only in unreachable")

	require.Contains(t, c.refused("peek", w.Name), "over HTTP")
	require.Contains(t, c.refused("offsets", "set", w.Name, "--to", "0"), "over HTTP")
	require.Contains(t, c.refused("errors", "list", "down"), "no deadLetter")
	require.Contains(t, c.run("errors", "list", w.Name), "no dead letter")
	harness.Eventually(w.T, func(t *assert.CollectT) {
		code, text := harness.Call(w.Ctx, "POST", c.replica.URL+"/events", strings.Repeat("x", 9000), "ce-specversion", "1.0", "ce-id", "1", "ce-source", "/s", "ce-type", "t")
		require.Less(t, code, http.StatusMultipleChoices, text)
	})
	// What is left of the event would fit its topic if the cut letter were taken for whole.
	w.Kafka.Set(w.Name, "max.message.bytes", "1000000")
	for range 2 {
		require.Contains(t, c.run("errors", "redrive", w.Name), "delivered 0 letters; 1 is still bad")
	}
	require.Contains(t, c.run("errors", "list", w.Name, "-n", "1"), "not the whole record")
	require.Empty(t, w.Kafka.Read(w.Name, 0))
}
