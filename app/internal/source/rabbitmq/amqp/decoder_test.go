package amqp

import (
	"flag"
	"fmt"
	"testing"
	"time"

	azure "github.com/Azure/go-amqp"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/app/internal/record"
)

const stored = 1773480413589 // 2026-03-14T09:26:53.589Z

func marshal(t require.TestingT, message azure.Message) []byte {
	encoded, err := message.MarshalBinary()
	require.NoError(t, err)
	return encoded
}

func decode(settings config.RabbitMQ, message []byte) (r record.Record, keep bool) {
	r.Time = stored
	keep = NewDecoder(&settings).Decode(message, &r, new(Arena))
	return r, keep
}

func decodeGood(t require.TestingT, settings config.RabbitMQ, message azure.Message) record.Record {
	r, keep := decode(settings, marshal(t, message))
	require.True(t, keep)
	require.NoError(t, r.Fault)
	return r
}

func lines(headers []record.Header) (all []string) {
	for _, h := range headers {
		if h.Value == nil {
			all = append(all, string(h.Key)+" is null")
		} else {
			all = append(all, fmt.Sprintf("%s=%s", h.Key, h.Value))
		}
	}
	return all
}

func fullMessage() azure.Message {
	return azure.Message{
		Header:              &azure.MessageHeader{Durable: true, Priority: 7},
		DeliveryAnnotations: azure.Annotations{"hop": int32(1)},
		Annotations: azure.Annotations{
			"x-exchange": "shop", "x-tenant": "acme", "x-opt-deaths": []any{map[string]any{"count": int64(2)}},
		},
		Properties: &azure.MessageProperties{
			MessageID: uint64(42), CorrelationID: azure.UUID{0xab, 15: 1},
			ContentType: new("application/json"), CreationTime: new(time.UnixMilli(stored - 589)),
		},
		ApplicationProperties: map[string]any{"n": int32(-1), "none": nil, "empty": "", "price": 1.5},
		Data:                  [][]byte{[]byte(`{"a"`), []byte(`:1}`)},
		Footer:                azure.Annotations{"sum": []byte("xy")},
	}
}

func TestHeaderSettings(t *testing.T) {
	application := []string{"n=-1", "none is null", "empty=", "price=1.5", "x-tenant=acme"}
	protocol := []string{
		"amqp.header.durable=true", "amqp.header.priority=7", "amqp.delivery-annotations.hop=1",
		"amqp.annotations.x-exchange=shop", "amqp.annotations.x-tenant=acme", `amqp.annotations.x-opt-deaths=[{"count":2}]`,
		"amqp.properties.message-id=42", "amqp.properties.correlation-id=ab000000-0000-0000-0000-000000000001",
		"amqp.properties.content-type=application/json", "amqp.properties.creation-time=2026-03-14T09:26:53Z",
		"amqp.footer.sum=xy",
	}
	for setting, want := range map[string][]string{
		"none": nil, "application": application, "amqp": protocol, "all": append(protocol, application...),
	} {
		r := decodeGood(t, config.RabbitMQ{Headers: setting}, fullMessage())
		require.ElementsMatch(t, want, lines(r.Headers), setting)
		require.Equal(t, `{"a":1}`, string(r.Value))
		require.Equal(t, "application/json", string(r.ContentType))
	}
}

func TestKeys(t *testing.T) {
	for key, want := range map[config.Key][]byte{
		{Kind: "none"}:                           nil,
		{Kind: "messageId"}:                      []byte("42"),
		{Kind: "correlationId"}:                  []byte("ab000000-0000-0000-0000-000000000001"),
		{Kind: "property", Property: "n"}:        []byte("-1"),
		{Kind: "property", Property: "x-tenant"}: []byte("acme"),
		{Kind: "property", Property: "empty"}:    {},
		{Kind: "property", Property: "none"}:     nil,
		{Kind: "property", Property: "missing"}:  nil,
	} {
		require.Equal(t, want, decodeGood(t, config.RabbitMQ{Key: key}, fullMessage()).Key, key)
		require.Nil(t, decodeGood(t, config.RabbitMQ{Key: key}, azure.Message{Value: "bare"}).Key, key)
	}
}

func TestCreationTime(t *testing.T) {
	for created, want := range map[int64]int64{
		stored - 5: stored - 5, (stored - 5) * 1000: stored - 5, stored + 60_000: stored + 60_000, 1: 1,
		0: stored, -1: stored, stored + 3_600_000: stored, stored * 1_000_000: stored, -1 << 63: stored,
	} {
		message := unhex(fmt.Sprintf("005373 c0 13 0a 404040404040404040 83 %016x", uint64(created)))
		r, _ := decode(config.RabbitMQ{}, message)
		require.NoError(t, r.Fault)
		require.Equal(t, want, r.Time, created)
	}
}

func TestFilter(t *testing.T) {
	annotated := func(value any) azure.Message {
		return azure.Message{Annotations: azure.Annotations{filterAnnotation: value}, Value: 1}
	}
	regional := azure.Message{ApplicationProperties: map[string]any{"region": "eu"}, Value: 1}
	for i, c := range []struct {
		filter  config.Filter
		message azure.Message
		keep    bool
	}{
		{config.Filter{}, annotated("eu"), true},
		{config.Filter{}, annotated(int32(7)), true},
		{config.Filter{}, annotated(int32(8)), false},
		{config.Filter{MatchUnfiltered: true}, annotated("us"), false},
		{config.Filter{}, regional, false},
		{config.Filter{MatchUnfiltered: true}, regional, true},
		{config.Filter{Property: "region"}, regional, true},
		{config.Filter{Property: "region"}, annotated("eu"), false},
	} {
		c.filter.Values = []string{"eu", "7"}
		var arena Arena
		keep := NewDecoder(&config.RabbitMQ{Filter: &c.filter}).Decode(marshal(t, c.message), new(record.Record), &arena)
		require.Equal(t, c.keep, keep, i)
		require.Equal(t, c.keep, arena.Size() > 0, "only a kept message takes memory")
	}

	r, keep := decode(config.RabbitMQ{Filter: &config.Filter{Values: []string{"eu"}}}, []byte("junk"))
	require.True(t, keep, "a filter must not hide an unreadable message")
	require.Error(t, r.Fault)
}

func TestBinaryCloudEvent(t *testing.T) {
	for _, prefix := range []string{"cloudEvents_", "cloudEvents:"} {
		message := azure.Message{Data: [][]byte{[]byte("x")}, ApplicationProperties: map[string]any{
			prefix + "specversion": "1.0", prefix + "id": "7", prefix + "source": "/shop", prefix + "type": "order",
			prefix + "time": time.UnixMilli(stored), prefix + "count": int64(-3), prefix + "blob": []byte{0xff},
			prefix + "subject": nil, "other": "kept",
		}}
		for setting, headers := range map[string][]string{"none": nil, "application": {"other=kept"}} {
			r := decodeGood(t, config.RabbitMQ{Headers: setting}, message)
			require.Equal(t, headers, lines(r.Headers))
			require.ElementsMatch(t, []string{
				"specversion=1.0", "id=7", "source=/shop", "type=order", "time=2026-03-14T09:26:53.589Z", "count=-3", "blob=/w==",
			}, lines(r.Attributes))
		}

		message.ApplicationProperties[prefix+"id"] = nil
		r := decodeGood(t, config.RabbitMQ{Headers: "application"}, message)
		require.Nil(t, r.Attributes)
		require.Len(t, r.Headers, len(message.ApplicationProperties))
	}
}

func TestBodyNestedByOldBroker(t *testing.T) {
	inner := marshal(t, azure.Message{Value: []any{int32(1), "a"}})
	message := azure.Message{Data: [][]byte{inner}}
	require.Equal(t, inner, decodeGood(t, config.RabbitMQ{}, message).Value)

	message.ApplicationProperties = map[string]any{"x-basic-type": "amqp-1.0"}
	require.Equal(t, `[1,"a"]`, string(decodeGood(t, config.RabbitMQ{}, message).Value))

	message.Data = [][]byte{inner[:5]}
	require.Equal(t, inner[:5], decodeGood(t, config.RabbitMQ{}, message).Value)
}

func TestRecordsOutliveArenaGrowth(t *testing.T) {
	decoder, records := NewDecoder(&config.RabbitMQ{Headers: "application"}), make([]record.Record, 2000)
	var arena Arena
	for i := range records {
		decoder.Decode(marshal(t, azure.Message{Value: i, ApplicationProperties: map[string]any{"n": -i}}), &records[i], &arena)
	}
	for i, r := range records {
		require.Equal(t, fmt.Sprint(i), string(r.Value))
		require.Equal(t, []string{fmt.Sprint("n=", -i)}, lines(r.Headers))
	}
	require.Greater(t, arena.Size(), len(records)*headerSize)
	arena.Reset()
	require.Zero(t, arena.Size())
}

func decodeAgain(settings config.RabbitMQ, message []byte) func() {
	decoder, arena, r := NewDecoder(&settings), new(Arena), new(record.Record)
	return func() {
		arena.Reset()
		*r = record.Record{Time: stored}
		decoder.Decode(message, r, arena)
	}
}

func TestDecodeDoesNotAllocate(t *testing.T) {
	settings := config.RabbitMQ{Headers: "all", Key: config.Key{Kind: "correlationId"},
		Filter: &config.Filter{Property: "n", Values: []string{"-1"}, MatchUnfiltered: true}}
	require.Zero(t, testing.AllocsPerRun(10, decodeAgain(settings, marshal(t, fullMessage()))))
	for encoded := range valueForms {
		require.Zero(t, testing.AllocsPerRun(10, decodeAgain(settings, unhex("005377"+encoded))), encoded)
	}
}

func BenchmarkDecode(b *testing.B) {
	keyed := azure.Message{Properties: &azure.MessageProperties{MessageID: "order-000123456"}, Data: [][]byte{make([]byte, 200)}}
	for name, message := range map[string]azure.Message{"keyed": keyed, "full": fullMessage()} {
		run := decodeAgain(config.RabbitMQ{Headers: "application", Key: config.Key{Kind: "messageId"}}, marshal(b, message))
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	_ = flag.Set("rapid.checks", "1000")
	m.Run()
}
