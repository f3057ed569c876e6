package amqp

import (
	"testing"
	"time"

	azure "github.com/Azure/go-amqp"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
)

func TestConnectMapping(t *testing.T) {
	settings := config.RabbitMQ{Mapping: "connect", Headers: "all", Key: config.Key{Kind: "messageId"}}
	created := time.UnixMilli(stored - 5)
	r := decodeGood(t, settings, azure.Message{
		Data:        [][]byte{{0xff, 0xfe, 0}},
		Annotations: azure.Annotations{"x-own": "left out"},
		Properties: &azure.MessageProperties{
			MessageID: []byte{1, 2, 3}, CorrelationID: uint64(7), ContentType: new("text/plain"), ContentEncoding: new("gzip"),
			To: new("to"), Subject: new("subject"), ReplyTo: new("back"), GroupID: new("g"), CreationTime: &created,
		},
		ApplicationProperties: map[string]any{"big": 1e10},
	})
	require.Equal(t, []byte{0xff, 0xfe, 0}, r.Value)
	require.Equal(t, "AQID", string(r.Key))
	require.Equal(t, created.UnixMilli(), r.Time)
	require.Empty(t, r.ContentType)
	require.Equal(t, []string{
		"big=1.0E10", "amqp.messageId=AQID", "amqp.correlationId=7", "amqp.contentType=text/plain", "amqp.contentEncoding=gzip",
		"amqp.to=to", "amqp.subject=subject", "amqp.replyTo=back", "amqp.groupId=g", "amqp.creationTime=1773480413584",
	}, lines(r.Headers))

	settings.Headers, settings.Key = "application", config.Key{Kind: "property", Property: "p"}
	for want, property := range map[string]any{
		"true": true, "42": int32(42), "1.0": float32(1), "1.0E-4": 0.0001, "1773480413584": created, "/w==": []byte{0xff},
		"00010203-0405-0607-0809-0a0b0c0d0e0f": azure.UUID{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
	} {
		r := decodeGood(t, settings, azure.Message{ApplicationProperties: map[string]any{"p": property, "null": nil}})
		require.Equal(t, want, string(r.Key))
		require.Equal(t, []string{"p=" + want}, lines(r.Headers))
		require.Nil(t, r.Value)
	}

	require.Equal(t, "2.0", string(decodeGood(t, settings, azure.Message{Value: 2.0}).Value))
	for _, message := range []azure.Message{{Value: map[string]any{"a": 1}}, {Value: []any{1}}, {Sequence: [][]any{{1}}}} {
		r, _ := decode(settings, marshal(t, message))
		require.ErrorIs(t, r.Fault, errCompoundBody)
	}
}
