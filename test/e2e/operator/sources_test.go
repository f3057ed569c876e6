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

	"sluice/test/replica"
	"sluice/test/stack"
)

func pipeline(name, spec string) string {
	return fmt.Sprintf("---\napiVersion: sluice/v1\nkind: Pipeline\nmetadata: {name: %s}\nspec: {state: {component: offsets}, %s}\n", name, spec)
}

// Two Kafka partitions share one lane, and each is stopped, paused and moved by itself.
func TestPartitionsOfOneLane(t *testing.T) {
	w := newWorld(t)
	in, out := w.name+".in", w.name+".out"
	w.createTopic(in, 2, nil)
	w.createTopic(out, 1, nil)
	began := time.Now().Add(-3 * time.Hour).Truncate(time.Second)
	produce := func(partition int32, hour int, value string) {
		r := &kgo.Record{Topic: in, Partition: partition, Value: []byte(value), Timestamp: began.Add(time.Duration(hour) * time.Hour)}
		require.NoError(t, w.kafka.ProduceSync(w.ctx, r).FirstErr())
	}
	for hour, values := range [][2]string{{`{"a":1}`, `{"a":10}`}, {`{"a":2}`, `{oops`}, {`{"a":3}`, `{"a":30}`}} {
		produce(0, hour, values[0])
		produce(1, hour, values[1])
	}
	w.configure(pipeline(w.name, fmt.Sprintf("source: {kafka: {component: kafka, topics: [%s], lanes: 1}}, "+
		"transforms: [{rename: {a: b}}], sink: {pubsub: {component: kafka, topic: %s}}", in, out)))
	c := w.start(replica.Embedded)

	stopped, _ := c.await(w.name, in+"-1", "stopped", 1)
	require.InDelta(t, 2*3600, stopped.OldestWaitingSeconds, 600)
	c.await(w.name, in+"-0", "running", 3)
	require.Contains(t, c.run("peek", w.name, "-n", "1"), "value: {oops")
	require.Regexp(t, `(?s)is a bad record: .*value: \{"b":30\}`, c.run("preview", w.name))
	require.Contains(t, c.run("preview", w.name, "--value", `{"a":9007199254740993}`), `value: {"b":9007199254740993}`)
	require.Contains(t, c.refused("offsets", "set", w.name, "--to", "0"), "--partition")
	require.Contains(t, c.refused("pause", w.name, "--partition", in+"-2"), "no partition")

	c.run("pause", w.name, "--partition", in+"-0")
	c.await(w.name, in+"-1", "stopped", 1)
	produce(0, 3, `{"a":4}`)
	c.run("skip", w.name)
	c.await(w.name, in+"-1", "running", 3)
	c.await(w.name, in+"-0", "paused", 3)
	c.run("offsets", "set", w.name, "--partition", in+"-0", "--to", "end")
	c.run("resume", w.name, "--partition", in+"-0")
	produce(0, 3, `{"a":5}`)
	values := func(numbers ...int) (all []string) {
		for _, n := range numbers {
			all = append(all, `{"b":`+strconv.Itoa(n)+`}`)
		}
		return all
	}
	require.ElementsMatch(t, values(1, 2, 3, 5, 10, 30), valuesOf(w.records(out, 6)))

	hour := func(n int) string { return began.Add(time.Duration(n) * time.Hour).Format(time.RFC3339) }
	replay := []string{"replay", w.name, "--skip-bad-records", "--topic", out + ".again", "--from", hour(1), "--to"}
	require.Equal(t, progress{Done: 2, Total: 2, Records: 1, BadRecords: 1}, asJSON[progress](c, append(replay, hour(2))...))
	require.Equal(t, progress{Done: 4, Total: 4, Records: 2}, asJSON[progress](c, append(replay, hour(3))...))
	require.ElementsMatch(t, values(2, 3, 30), valuesOf(w.records(out+".again", 3)))
}

func TestAnHTTPSourceBesideADeadBroker(t *testing.T) {
	w := newWorld(t)
	w.createTopic(w.name, 1, limit("2000"))
	w.createTopic(w.name+".errors", 1, limit("4000"))
	w.configure(pipeline(w.name, fmt.Sprintf("source: {http: {path: /events}}, sink: {pubsub: {component: kafka, topic: %s}}, deadLetter: {topic: $source.errors}", w.name)) +
		replica.Pipeline("down", fmt.Sprintf("addresses: [%q], streams: [unreachable]", stack.FreeAddr()), "topic: "+w.name))
	c := w.start(replica.Embedded, "--open-ingress")

	down := asJSON[status](c, "status", "down").Pipelines[0]
	require.Equal(t, "unreachable", down.Partitions[0].Name)
	require.Nil(t, down.Partitions[0].Lag)
	require.Contains(t, strings.Join(down.Unknown, "\n"), "ends and lag: ")
	require.Contains(t, c.run("pause", "down", "--partition", "unreachable"), "paused only in unreachable")

	require.Contains(t, c.refused("peek", w.name), "over HTTP")
	require.Contains(t, c.refused("offsets", "set", w.name, "--to", "0"), "over HTTP")
	require.Contains(t, c.refused("errors", "list", "down"), "no deadLetter")
	require.Contains(t, c.run("errors", "list", w.name), "no dead letter")
	w.eventually(func(t *assert.CollectT) {
		code, text := w.fetch("POST", c.replica.URL+"/events", strings.Repeat("x", 9000), "ce-specversion", "1.0", "ce-id", "1", "ce-source", "/s", "ce-type", "t")
		require.Less(t, code, http.StatusMultipleChoices, text)
	})
	// What is left of the event would fit its topic if the cut letter were taken for whole.
	w.setLimit(w.name, "1000000")
	for range 2 {
		require.Contains(t, c.run("errors", "redrive", w.name), "delivered 0 letters; 1 is still bad")
	}
	require.Contains(t, c.run("errors", "list", w.name, "-n", "1"), "not the whole record")
	require.Empty(t, w.records(w.name, 0))
}
