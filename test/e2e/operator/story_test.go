package operator

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/harness"
	"sluice/test/kafkatest"
	"sluice/test/replica"
	"sluice/test/stack"
)

// One replica runs embedded and the other beside daprd. Most commands go to the one that does not own the partition.
func TestAnOperatorsNight(t *testing.T) {
	w := newWorld(t)
	orders, refunds := w.Name+".orders", w.Name+".refunds"
	// A stream's name may hold anything.
	stream := orders + " ü/?&#%"
	publish, publishRefund := w.stream(stream), w.stream(refunds)
	w.Kafka.Create(orders, 1, "max.message.bytes=3000")
	w.Kafka.Create(refunds, 1, "max.message.bytes=3000")
	w.Kafka.Create(refunds+".errors", 1, "max.message.bytes=8000")
	source := fmt.Sprintf("addresses: [%q], streams: ", stack.SharedRabbitMQ(t).StreamAddr())
	w.Configure(replica.Embedded, replica.Pipeline(orders, fmt.Sprintf("%s[%q]", source, stream), "format: cloudevents-binary, topic: "+orders)+
		replica.Pipeline(refunds, source+"["+refunds+"]", "format: cloudevents-binary, topic: "+refunds, "deadLetter: {topic: $source.errors}"))

	poison := "\x1b[2Jpoison" + strings.Repeat("x", 4000)
	publish("0")
	hourBegins := between()
	publish("1", poison, "3")
	hourEnds := between()
	publish("4")
	whole, cut := strings.Repeat("w", 4000), strings.Repeat("c", 20000)
	publishRefund("fine", whole, cut)
	owner, other := w.start(replica.Embedded), w.start(replica.Sidecar)
	harness.Eventually(w.T, func(t *assert.CollectT) {
		_, text := w.get(other.replica.URL + "/readyz")
		require.Regexp(t, "standby|stopped", text)
	})

	t.Log("a poison record stops a partition, and status names it")
	if stopped, self := other.await(orders, stream, "stopped", 2); stopped.Owner == self {
		owner, other = other, owner
	}
	stopped, self := other.await(orders, stream, "stopped", 2)
	require.NotEqual(t, self, stopped.Owner)
	require.EqualValues(t, []int64{2, 3}, []int64{stopped.BadRecord.Offset, *stopped.Lag})
	text := other.run("status")
	t.Log("\n" + text)
	require.Contains(t, text, "bad record at offset 2 of "+stream)
	code, public := harness.Call(w.Ctx, "GET", owner.contract.URL+"/readyz", "")
	require.Equal(t, http.StatusServiceUnavailable, code)
	require.NotContains(t, public, "bad record")
	require.Contains(t, other.refused("status", "--token", "wrong"), "the token is missing or wrong")

	t.Log("peek shows it, as text")
	require.Contains(t, other.run("peek", orders, "-n", "1"), `value: \x1b[2Jpoisonxxx`)
	peeked := asJSON[struct{ Records []shownRecord }](other, "peek", orders).Records
	require.Len(t, peeked, 3)
	require.Equal(t, poison, peeked[0].Value.Text)
	require.Contains(t, other.run("preview", orders, "--from", "3", "-n", "1"), "goes to topic "+orders)

	t.Log("skip passes it")
	require.Contains(t, other.refused("skip", refunds), "no bad record stops")
	require.Contains(t, other.refused("skip", orders+"s"), "did you mean")
	require.Contains(t, other.run("skip", orders), "skipping offset 2")
	other.await(orders, stream, "running", 5)
	delivered := w.Kafka.Read(orders, 4)
	require.Equal(t, []string{"0", "1", "3", "4"}, kafkatest.Values(delivered))
	notice, _ := other.tail(orders)
	require.Contains(t, notice, "owns no partition")

	t.Log("an hour is replayed into another topic, once")
	w.Kafka.Create(orders+".again", 1, "max.message.bytes=3000")
	replay := []string{"replay", orders, "--from", hourBegins, "--to", hourEnds, "--topic", orders + ".again"}
	require.Regexp(t, "bad record at offset 2 .*--skip-bad-records", other.refused(replay...))
	require.Equal(t, progress{Done: 3, Total: 3, Records: 1, BadRecords: 1}, asJSON[progress](owner, append(replay, "--skip-bad-records")...))
	require.Contains(t, other.run(replay...), "nothing was left to send")
	again := w.Kafka.Read(orders+".again", 2)
	require.Equal(t, []string{"1", "3"}, kafkatest.Values(again))
	require.Equal(t, kafkatest.Headers(delivered[2])["ce_id"], kafkatest.Headers(again[1])["ce_id"])

	t.Log("dead letters are redriven: in vain, and then once the topic takes them")
	type letters struct {
		Letters []struct {
			Truncated, Redriven bool
			Record              shownRecord
		}
	}
	other.await(refunds, refunds, "running", 3)
	listed := asJSON[letters](other, "errors", "list", refunds).Letters
	require.Len(t, listed, 2)
	require.Equal(t, []any{whole, false, true}, []any{listed[0].Record.Value.Text, listed[0].Redriven, listed[1].Truncated})
	require.Contains(t, other.run("errors", "redrive", refunds), "delivered 0 letters; 2 are still bad")
	w.Kafka.Set(refunds, "max.message.bytes", "1000000")
	harness.Eventually(w.T, func(t *assert.CollectT) {
		out, err := other.command("errors", "redrive", refunds).CombinedOutput()
		require.NoError(t, err, string(out))
		require.Contains(t, string(out), "; 0 are still bad")
	})
	require.Contains(t, owner.run("errors", "redrive", refunds), "delivered 0 letters; 0")
	require.Contains(t, owner.run("errors", "list", refunds, "-n", "1"), "cut to fit, redriven")
	redriven := w.Kafka.Read(refunds, 3)
	require.Equal(t, []string{"fine", whole, cut}, kafkatest.Values(redriven))
	owner.run("replay", refunds, "--from", "first", "--topic", refunds+".again")
	for i, r := range w.Kafka.Read(refunds+".again", 3) {
		require.Equal(t, r.Headers, redriven[i].Headers, "a redriven event is the one that the source gives")
	}

	t.Log("a pause and a new offset hold across restarts")
	other.run("pause", orders, "--partition", stream)
	require.Contains(t, other.refused("offsets", "set", orders, "--to", "99"), "choose one from 0 to 5")
	harness.Eventually(w.T, func(t *assert.CollectT) {
		_, text := w.get(owner.contract.URL + "/readyz")
		require.Contains(t, text, "paused")
	})
	require.Contains(t, other.run("offsets", "set", orders, "--partition", stream, "--to", hourEnds), "moved from 5 to 4")
	owner.replica.Stop()
	other.replica.App.Kill()
	require.NoError(t, other.replica.App.Restart())
	other.awaitStart()
	other.await(orders, stream, "paused", 4)
	require.Regexp(t, `%\s+4\s+5`, other.run("offsets", "get", orders))
	require.Len(t, w.Kafka.Read(orders, 4), 4)
	notice, tailed := other.tail(orders)
	require.Contains(t, notice, "owns 1 of 1")
	other.run("resume", orders)
	require.Regexp(t, `(?s)offset 4,.*value: 4`, tailed())
	require.Equal(t, []string{"0", "1", "3", "4", "4"}, kafkatest.Values(w.Kafka.Read(orders, 5)))

	for _, path := range []string{"/healthz", "/healthz/started", "/readyz", "/api/v1/openapi.yaml"} {
		harness.Eventually(w.T, func(t *assert.CollectT) {
			code, text := w.get(other.contract.URL + path)
			require.Equal(t, http.StatusOK, code, text)
		})
	}
	other.contract.requireAllAnswered("")
}

// between gives a time after all that was published, and before all that will be.
func between() string {
	time.Sleep(5 * time.Millisecond)
	defer time.Sleep(5 * time.Millisecond)
	return time.Now().Format(time.RFC3339Nano)
}

// tail returns once it is watching, with its notice and a function that waits for one record.
func (c *console) tail(pipeline string) (notice string, output func() string) {
	var out bytes.Buffer
	cmd := c.command("tail", pipeline, "-n", "1")
	cmd.Stdout = &out
	stderr, err := cmd.StderrPipe()
	require.NoError(c.T, err)
	require.NoError(c.T, cmd.Start())
	c.T.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	notice, err = bufio.NewReader(stderr).ReadString('\n')
	require.NoError(c.T, err)
	return notice, func() string {
		require.NoError(c.T, cmd.Wait())
		return out.String()
	}
}
