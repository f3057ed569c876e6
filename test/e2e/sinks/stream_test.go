package sinks

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/kafkatest"
	"sluice/test/proxy"
	"sluice/test/replica"
	"sluice/test/stack"
)

// The example fills a stream, and a second pipeline brings that back to Kafka.
func TestTheStreamExampleKeepsRecordsOnARoundTrip(t *testing.T) {
	w, rabbit := newWorld(t), stack.SharedRabbitMQ(t)
	header := func(name string, value []byte) kgo.RecordHeader { return kgo.RecordHeader{Key: name, Value: value} }
	sent := []*kgo.Record{
		{Key: []byte("A-1"), Value: []byte(`{"total":19.90}`), Headers: []kgo.RecordHeader{
			header("content-type", []byte("application/json")), header("tenant", []byte("acme")), header("tenant", []byte{0xff}), header("none", nil), header("empty", []byte{}),
		}},
		{Key: []byte{0xff, 0}, Value: []byte{}},
		{Key: []byte("A-1")},
		{Value: []byte("event"), Headers: []kgo.RecordHeader{
			header("ce_specversion", []byte("1.0")), header("ce_id", []byte("7")), header("ce_source", []byte("/shop")), header("ce_type", []byte("paid")),
		}},
	}
	for i, r := range sent {
		r.Timestamp = time.Now().Add(-time.Duration(i) * time.Minute).Truncate(time.Millisecond)
	}
	w.Kafka.Produce(w.Name, sent...)
	w.Sluice(0, "send", w.Name, "--create", "--address", rabbit.StreamAddr())
	r := w.start(w.example("kafka-to-stream", "shop.invoices", w.Name, "invoices-to-stream", w.Name) +
		replica.Pipeline(w.Name+"-back", fmt.Sprintf("addresses: [%q], streams: [%s], key: messageId", rabbit.StreamAddr(), w.Name),
			"topic: "+w.Name+".back, format: raw, createTopic: {partitions: 1}"))
	requireBack := func(want []*kgo.Record) {
		got := w.Kafka.ReadExactly(w.Name+".back", len(want))
		for i, r := range want {
			require.Equal(t, []any{r.Key, r.Value, r.Timestamp.UnixMilli()}, []any{got[i].Key, got[i].Value, got[i].Timestamp.UnixMilli()})
			require.Equal(t, fmt.Sprintf("%#v", append([]kgo.RecordHeader{}, r.Headers...)), fmt.Sprintf("%#v", append([]kgo.RecordHeader{}, got[i].Headers...)))
		}
	}
	requireBack(sent)

	// The broker has seen these offsets, and must not drop them.
	w.Sluice(0, "offsets", "set", w.Name, "--to", "2", "--server", r.URL)
	requireBack(slices.Concat(sent, sent[2:]))
}

// The first run publishes a record, and dies before it can commit that.
func TestAReplayAddsNothingToTheStream(t *testing.T) {
	w, rabbit, between := newWorld(t), stack.SharedRabbitMQ(t), proxy.New()
	defer between.Close()
	address, held, release := between.Hold(rabbit.StreamAddr(), "in doubt")
	defer release()
	pipeline := w.example("kafka-to-stream", "shop.invoices", w.Name, "invoices-to-stream", w.Name, "localhost:5552", address)
	w.Kafka.Produce(w.Name, &kgo.Record{Value: []byte("in doubt")})
	first := w.start(pipeline)
	select {
	case <-held:
	case <-w.Ctx.Done():
		t.Fatal("nothing was published")
	}
	first.App.Kill()
	release()

	// Another group spares the wait for the dead member.
	w.Kafka.Produce(w.Name, &kgo.Record{Value: []byte("next")})
	w.start(strings.Replace(pipeline, "topics:", "group: "+w.Name+", topics:", 1) + replica.Pipeline(w.Name+"-back",
		fmt.Sprintf("addresses: [%q], streams: [%s]", rabbit.StreamAddr(), w.Name), "topic: "+w.Name+".back, format: raw, createTopic: {partitions: 1}"))
	require.Equal(t, []string{"in doubt", "next"}, kafkatest.Values(w.Kafka.Read(w.Name+".back", 2)))
}
