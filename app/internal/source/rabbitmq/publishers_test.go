package rabbitmq

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	azure "github.com/Azure/go-amqp"
	"github.com/rabbitmq/amqp091-go"
	officialamqp "github.com/rabbitmq/rabbitmq-stream-go-client/pkg/amqp"
	official "github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/app/internal/record"
	"sluice/test/stack"
)

type officialRecord struct {
	offset int64
	*officialamqp.Message
}

func (b broker) consumeOfficially(name string, options *official.ConsumerOptions) <-chan officialRecord {
	records := make(chan officialRecord, 10_000)
	consumer, err := b.env.NewConsumer(name, func(c official.ConsumerContext, m *officialamqp.Message) {
		records <- officialRecord{c.Consumer.GetOffset(), m}
	}, options)
	require.NoError(b.t, err)
	b.t.Cleanup(func() { _ = consumer.Close() })
	return records
}

func fromOffset(offset int64) *official.ConsumerOptions {
	return official.NewConsumerOptions().SetOffset(official.OffsetSpecification{}.Offset(offset))
}

func receive[T any](t *testing.T, from <-chan T) (item T) {
	select {
	case item = <-from:
	case <-time.After(patience):
		require.FailNow(t, "nothing arrived")
	}
	return item
}

func headersOf(r record.Record) map[string]string {
	headers := map[string]string{}
	for _, header := range r.Headers {
		headers[string(header.Key)] = string(header.Value)
		if header.Value == nil {
			headers[string(header.Key)] = "<null>"
		}
	}
	return headers
}

func TestCodecsAndOffsetsAgreeWithTheOfficialClient(t *testing.T) {
	t.Parallel()
	checkCodecs(t, sharedBroker(t))
}

func checkCodecs(t *testing.T, b broker) {
	name, codec := b.newStream(), official.Compression{}
	var want []string
	for _, compression := range []official.Compression{codec.None(), codec.Gzip(), codec.Snappy(), codec.Lz4(), codec.Zstd()} {
		// A sub-batch spans several of Snappy's blocks.
		bodies := numbered(strings.Repeat(compression.String()+" ", 300), 0, 250)
		p := b.publisher(name, official.NewProducerOptions().SetSubEntrySize(100).SetCompression(compression))
		p.send(messages(bodies...)...)
		p.close()
		b.track(name)
		want = append(want, bodies...)
	}
	for _, offset := range []int64{0, 301, 1254 - 7} { // inside sub-batches
		settings := b.settings(name)
		settings.Start = config.Start{Kind: "offset", Offset: offset}
		read := readAll(t, newLane(t, settings))
		require.Equal(t, want[offset-offset/251:], read.bodies())
		oracle := b.consumeOfficially(name, fromOffset(offset))
		for _, ours := range read.records {
			theirs := receive(t, oracle)
			require.Equal(t, theirs.offset, ours.Offset)
			require.Equal(t, theirs.Data[0], ours.Value)
		}
	}
}

func channelTo(t *testing.T, url string) *amqp091.Channel {
	conn, err := amqp091.Dial(url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	channel, err := conn.Channel()
	require.NoError(t, err)
	require.NoError(t, channel.Confirm(false))
	return channel
}

func (b broker) publish091(queue string, all ...amqp091.Publishing) {
	channel := channelTo(b.t, b.AMQPURL())
	for _, m := range all {
		confirmation, err := channel.PublishWithDeferredConfirm("", queue, true, false, m)
		require.NoError(b.t, err)
		require.True(b.t, confirmation.Wait())
	}
}

func (b broker) deadLetterInto(name, body string) {
	queue := stack.Name(b.t)
	_, err := channelTo(b.t, b.AMQPURL()).QueueDeclare(queue, true, false, false, false,
		amqp091.Table{"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": name})
	require.NoError(b.t, err)
	b.t.Cleanup(func() { b.request(http.MethodDelete, "queues/%2F/"+queue, nil) })
	b.publish091(queue, amqp091.Publishing{Body: []byte(body)})
}

func TestPublishedByAMQP091(t *testing.T) {
	t.Parallel()
	checkAMQP091(t, sharedBroker(t))
}

func checkAMQP091(t *testing.T, b broker) {
	name, created := b.newStream(), time.Unix(1_700_000_000, 0)
	b.publish091(name,
		amqp091.Publishing{
			Body: []byte(`{"n":9007199254740993}`), ContentType: "application/json", MessageId: "order-1", Timestamp: created,
			Headers: amqp091.Table{"negative": int32(-5), "long": int64(-128), "when": created, "bytes": []byte{0xff, 0}, "null": nil, "text": "é"},
		},
		amqp091.Publishing{Body: []byte{0xff, 0xfe, 0}},
		amqp091.Publishing{})
	settings := b.settings(name)
	settings.Key = config.Key{Kind: "messageId"}
	read := readAll(t, newLane(t, settings))
	require.Equal(t, []string{`{"n":9007199254740993}`, "\xff\xfe\x00", ""}, read.bodies())
	for _, r := range read.records {
		require.NoError(t, r.Fault)
	}

	full, bare := read.records[0], read.records[1]
	require.Equal(t, "order-1", string(full.Key))
	require.Equal(t, "application/json", string(full.ContentType))
	require.Equal(t, created.UnixMilli(), full.Time)
	require.Equal(t, map[string]string{
		"negative": "-5", "long": "-128", "when": "2023-11-14T22:13:20Z", "bytes": "\xff\x00", "null": "<null>", "text": "é",
	}, headersOf(full))
	require.Nil(t, bare.Key)
	require.Empty(t, bare.Headers)
	require.WithinDuration(t, time.Now(), time.UnixMilli(bare.Time), time.Minute, "the chunk's time stands in")
}

// The broker itself drops lists and tables from headers whose names do not start with x-.
func TestNestedHeadersAndDeaths(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	name := b.newStream()
	b.publish091(name, amqp091.Publishing{Body: []byte("nested"), Headers: amqp091.Table{
		"x-list": []any{int32(-1), "two"}, "x-table": amqp091.Table{"k": true}, "list": []any{"dropped"},
	}})
	b.deadLetterInto(name, "expired")
	settings := b.settings(name)
	settings.Headers = "all"
	l := newLane(t, settings)
	read := readTo(t, open(t, l, startOfLane(t, l)), 2)
	nested := headersOf(read.records[0])
	require.JSONEq(t, `[-1,"two"]`, nested["x-list"])
	require.JSONEq(t, `{"k":true}`, nested["x-table"])
	require.NotContains(t, nested, "list")
	require.Equal(t, []string{"nested", "expired"}, read.bodies())
	require.Contains(t, fmt.Sprint(headersOf(read.records[1])), `"reason":"expired"`)
}

func (b broker) publish10(name string, all ...*azure.Message) {
	ctx := testContext(b.t)
	conn, err := azure.Dial(ctx, b.AMQPURL(), nil)
	require.NoError(b.t, err)
	defer conn.Close()
	session, err := conn.NewSession(ctx, nil)
	require.NoError(b.t, err)
	sender, err := session.NewSender(ctx, "/queues/"+name, nil)
	require.NoError(b.t, err)
	for _, m := range all {
		require.NoError(b.t, sender.Send(ctx, m, nil))
	}
}

func TestPublishedByAMQP10(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	name, created := b.newStream(), time.UnixMilli(1_700_000_000_123)
	b.publish10(name,
		&azure.Message{
			Data:                  [][]byte{[]byte("two "), []byte("sections")},
			Properties:            &azure.MessageProperties{CorrelationID: uint64(42), CreationTime: &created},
			ApplicationProperties: map[string]any{"small": int64(-1)},
		},
		&azure.Message{Value: "a value"},
		&azure.Message{Sequence: [][]any{{int32(-1), "a"}}})
	settings := b.settings(name)
	settings.Key = config.Key{Kind: "correlationId"}
	read := readAll(t, newLane(t, settings))
	require.Equal(t, []string{"two sections", "a value", `[-1,"a"]`}, read.bodies())
	require.Equal(t, "42", string(read.records[0].Key))
	require.Equal(t, created.UnixMilli(), read.records[0].Time)
	require.Equal(t, map[string]string{"small": "-1"}, headersOf(read.records[0]))
}

// This is why sluice has its own reader. If it fails, the official client has improved.
func TestFaultsOfTheOfficialClient(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	name := b.newStream()
	b.publish10(name, &azure.Message{Data: [][]byte{[]byte("signed")}, ApplicationProperties: map[string]any{"n": int32(-1)}})
	b.deadLetterInto(name, "dead letter")
	l := newLane(t, b.settings(name))
	ours, theirs := readTo(t, open(t, l, startOfLane(t, l)), 2), b.consumeOfficially(name, fromOffset(0))

	require.Equal(t, "-1", headersOf(ours.records[0])["n"])
	require.EqualValues(t, 255, receive(t, theirs).ApplicationProperties["n"], "it loses the sign")
	require.Equal(t, "dead letter", string(ours.records[1].Value))
	require.Empty(t, receive(t, theirs).Data, "it loses the body")

	settings := b.settings(name)
	settings.Start = config.Start{Kind: "offset", Offset: 30}
	l = newLane(t, settings)
	reader, stalled := open(t, l, startOfLane(t, l)), b.consumeOfficially(name, fromOffset(30))
	p := b.publisher(name, nil)
	defer p.close()
	for _, body := range numbered("m", 2, 31) {
		p.send(messages(body)...)
	}
	require.Equal(t, []string{"m30"}, readTo(t, reader, 31).bodies())
	require.Never(t, func() bool { return len(stalled) > 0 }, time.Second, poll, "it returns no credit for skipped chunks")
}

func TestCreditLastsBeyondTheWindow(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	name, want := b.newStream(), numbered("m", 0, 9000)
	p := b.publisher(name, nil)
	defer p.close()
	for _, body := range want {
		p.send(messages(body)...)
	}
	require.Equal(t, want, readAll(t, newLane(t, b.settings(name))).bodies())
}
