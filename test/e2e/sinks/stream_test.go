package sinks

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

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
	w.produce(sent...)
	w.command("", "send", w.name, "--create", "--address", rabbit.StreamAddr())
	r := w.start(replica.Embedded, w.example("kafka-to-stream", "shop.invoices", w.name, "invoices-to-stream", w.name)+
		replica.Pipeline(w.name+"-back", fmt.Sprintf("addresses: [%q], streams: [%s], key: messageId", rabbit.StreamAddr(), w.name),
			"topic: "+w.name+".back, format: raw, createTopic: {partitions: 1}"))
	requireBack := func(want []*kgo.Record) {
		got := w.consume(w.name+".back", len(want))
		require.Len(t, got, len(want))
		for i, r := range want {
			require.Equal(t, []any{r.Key, r.Value, r.Timestamp.UnixMilli()}, []any{got[i].Key, got[i].Value, got[i].Timestamp.UnixMilli()})
			require.Equal(t, fmt.Sprintf("%#v", append([]kgo.RecordHeader{}, r.Headers...)), fmt.Sprintf("%#v", append([]kgo.RecordHeader{}, got[i].Headers...)))
		}
	}
	requireBack(sent)

	// The broker has seen these offsets, and must not drop them.
	w.command("", "offsets", "set", w.name, "--to", "2", "--server", r.URL)
	requireBack(sent[2:])
}

// The first run publishes a record, and dies before it can commit that.
func TestAReplayAddsNothingToTheStream(t *testing.T) {
	w, rabbit, between := newWorld(t), stack.SharedRabbitMQ(t), proxy.New()
	defer between.Close()
	address, held, release := between.Hold(rabbit.StreamAddr(), "in doubt")
	defer release()
	pipeline := w.example("kafka-to-stream", "shop.invoices", w.name, "invoices-to-stream", w.name, "localhost:5552", address)
	w.produce(&kgo.Record{Value: []byte("in doubt")})
	first := w.start(replica.Embedded, pipeline)
	select {
	case <-held:
	case <-w.ctx.Done():
		t.Fatal("nothing was published")
	}
	first.App.Kill()
	release()

	// Another group spares the wait for the dead member.
	w.produce(&kgo.Record{Value: []byte("next")})
	w.start(replica.Embedded, strings.Replace(pipeline, "topics:", "group: "+w.name+", topics:", 1)+replica.Pipeline(w.name+"-back",
		fmt.Sprintf("addresses: [%q], streams: [%s]", rabbit.StreamAddr(), w.name), "topic: "+w.name+".back, format: raw, createTopic: {partitions: 1}"))
	back := w.consume(w.name+".back", 2)
	require.Equal(t, []string{"in doubt", "next"}, []string{string(back[0].Value), string(back[1].Value)})
}
