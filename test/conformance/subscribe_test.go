package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/dapr/components-contrib/pubsub"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/kafkatest"
)

var errBusy = errors.New("busy")

func numbered(partition int32, count, size int) (records []*kgo.Record) {
	for i := range count {
		records = append(records, &kgo.Record{Partition: partition, Key: []byte(strconv.Itoa(i)), Value: make([]byte, size)})
	}
	return records
}

// committed gives -1 if the group has no offset for the partition.
func committed(t *testing.T, group settings, topic string, partition int32) int64 {
	admin := kafkatest.Shared(t).Admin
	defer admin.Close()
	offsets, _ := admin.FetchOffsets(t.Context(), group["consumerGroup"]) // the group may not exist yet
	if offset, ok := offsets.Lookup(topic, partition); ok {
		return offset.At
	}
	return -1
}

func TestCancellingDuringABackOffLosesNothing(t *testing.T) {
	t.Parallel()
	topic, group := newTopic(t, 1, nil), quickGroup(t)
	kafkatest.Shared(t).Produce(topic, numbered(0, 5, 1)...)
	first := newPubSub(t, sharedKafka(t), group, settings{"backOffDuration": "1h"})
	ctx, cancel := context.WithCancel(t.Context())
	handled := first.subscribe(ctx, topic, func(m *pubsub.NewMessage) error {
		return map[string]error{"2": errBusy}[m.Metadata["__key"]]
	})
	first.log.await(t, "retrying")
	cancel()
	require.NoError(t, first.Close())
	assert.Len(t, handled, 2)
	assert.EqualValues(t, 2, committed(t, group, topic, 0))

	handled = newPubSub(t, sharedKafka(t), group).subscribe(t.Context(), topic, nil)
	for _, want := range []string{"2", "3", "4"} {
		assert.Equal(t, want, next(t, handled).Metadata["__key"])
	}
}

// With initialOffset newest and no message handled yet, there is no offset to go back to unless the start was committed.
func TestRebalanceDuringTheFirstBackOffLosesNothing(t *testing.T) {
	t.Parallel()
	topic, group := newTopic(t, 2, nil), merged(quickGroup(t), settings{"initialOffset": "newest", "backOffDuration": "1h"})
	kafkatest.Shared(t).Produce(topic, numbered(0, 1, 1)...)
	handled := make(chan string, 100)
	var attempts atomic.Int32
	handle := func(m *pubsub.NewMessage) error {
		if attempts.Add(1) <= 2 {
			return errBusy
		}
		handled <- m.Metadata["__partition"] + "/" + m.Metadata["__offset"]
		return nil
	}
	newPubSub(t, sharedKafka(t), group).subscribe(t.Context(), topic, handle)
	require.Eventually(t, func() bool { return committed(t, group, topic, 0) == 1 }, patience, 50*time.Millisecond)
	kafkatest.Shared(t).Produce(topic, append(numbered(0, 2, 1), numbered(1, 2, 1)...)...)
	require.Eventually(t, func() bool { return attempts.Load() == 2 }, patience, 10*time.Millisecond)

	newPubSub(t, sharedKafka(t), group).subscribe(t.Context(), topic, handle)
	assert.ElementsMatch(t, []string{"0/1", "0/2", "1/0", "1/1"}, []string{next(t, handled), next(t, handled), next(t, handled), next(t, handled)})
}

func TestStuckPartitionHoldsUpNoOtherAndThenCatchesUp(t *testing.T) {
	t.Parallel()
	const backlog = 3000
	topic := newTopic(t, 2, map[string]*string{"compression.type": new("uncompressed")})
	for range 6 {
		kafkatest.Shared(t).Produce(topic, numbered(0, backlog/6, 500)...)
	}
	var stuck atomic.Bool
	stuck.Store(true)
	p := newPubSub(t, sharedKafka(t), quickGroup(t), settings{"consumerFetchDefault": "10000", "channelBufferSize": "4"})
	handled := p.subscribe(t.Context(), topic, func(m *pubsub.NewMessage) error {
		if stuck.Load() && m.Metadata["__partition"] == "0" {
			return errBusy
		}
		return nil
	})
	for range 5 {
		kafkatest.Shared(t).Produce(topic, numbered(1, 1, 1)...)
		require.Equal(t, "1", next(t, handled).Metadata["__partition"])
	}
	stuck.Store(false)
	for i := range backlog {
		require.Equal(t, strconv.Itoa(i), next(t, handled).Metadata["__offset"])
	}
}

func TestMessageIsSkippedOnlyAsAsked(t *testing.T) {
	t.Parallel()
	topic := newTopic(t, 1, nil)
	kafkatest.Shared(t).Produce(topic, numbered(0, 2, 1)...)
	for name, c := range map[string]struct {
		given    settings
		failure  error
		attempts int32
	}{
		"retries off":      {settings{"consumeRetryEnabled": "false"}, errBusy, 1},
		"retries run out":  {settings{"backOffMaxRetries": "2"}, errBusy, 3},
		"daprd's gives up": {nil, errors.New("pubsub retries exhausted: busy"), 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var attempts atomic.Int32
			p := newPubSub(t, sharedKafka(t), quickGroup(t), c.given)
			handled := p.subscribe(t.Context(), topic, func(m *pubsub.NewMessage) error {
				if m.Metadata["__offset"] == "1" {
					return nil
				}
				attempts.Add(1)
				return c.failure
			})
			next(t, handled)
			assert.Equal(t, c.attempts, attempts.Load())
			assert.Contains(t, p.log.String(), "skipping a message")
		})
	}
}

func TestDeliveryMetadata(t *testing.T) {
	t.Parallel()
	topic := newTopic(t, 1, nil)
	kafkatest.Shared(t).Produce(topic, &kgo.Record{
		Key: []byte("a b"), Timestamp: time.UnixMilli(time.Now().UnixMilli()),
		Headers: asHeaders(settings{"note": "x&y", "private": "p", "__offset": "99", "content-type": "text/plain"}),
	})
	p := newPubSub(t, sharedKafka(t), quickGroup(t), settings{"escapeHeaders": "true", "excludeHeaderMetaRegex": "^priv"})
	message := next(t, p.subscribe(t.Context(), topic, nil))
	assert.Equal(t, &pubsub.NewMessage{Topic: topic, Data: []byte("null"), ContentType: new("text/plain"), Metadata: settings{
		"note": "x%26y", "content-type": "text/plain", "__key": "a+b", "__topic": topic, "__partition": "0", "__offset": "0",
		"__timestamp": strconv.FormatInt(kafkatest.Shared(t).ReadExactly(topic, 1)[0].Timestamp.UnixMilli(), 10),
	}}, message)

	err := newPubSub(t, sharedKafka(t)).Subscribe(t.Context(), pubsub.SubscribeRequest{Topic: topic}, nil)
	assert.ErrorContains(t, err, "no consumerGroup")
}

var binaryEvent = settings{
	"ce_specversion": "1.0", "ce_id": "7", "ce_source": "/shop", "ce_type": "order", "ce_time": "2026-01-02T03:04:05Z", "ce_tenant": "acme",
}

func TestBinaryEventBecomesStructured(t *testing.T) {
	t.Parallel()
	topic := newTopic(t, 1, nil)
	p := newPubSub(t, sharedKafka(t), quickGroup(t))
	messages := p.subscribe(t.Context(), topic, nil)
	for _, c := range []struct{ contentType, data, member string }{
		{"application/json; charset=utf-8", `{"n":12345678901234567890}`, "data"},
		{"", `[1]`, "data"},
		{"text/plain", "h\u00e9 \"there\"\n", "data"},
		{"application/json", `{"cut`, "data_base64"},
		{"application/vnd.shop+json", `{}`, "data_base64"},
		{"text/plain", "\xff", "data_base64"},
		{"", "\x00\x01", "data_base64"},
	} {
		kafkatest.Shared(t).Produce(topic, &kgo.Record{Value: []byte(c.data), Headers: asHeaders(merged(binaryEvent, settings{"content-type": c.contentType}))})
		message := next(t, messages)
		assert.Equal(t, event.ApplicationCloudEventsJSON, *message.ContentType)
		assert.NotContains(t, message.Metadata, "ce_id")
		var members map[string]any
		require.NoError(t, json.Unmarshal(message.Data, &members))
		assert.Contains(t, members, c.member, c)
		var e event.Event
		require.NoError(t, json.Unmarshal(message.Data, &e))
		assert.NoError(t, e.Validate())
		assert.Equal(t, []any{"7", "acme", 2026, c.data}, []any{e.ID(), e.Extensions()["tenant"], e.Time().Year(), string(e.Data())})
	}

	kafkatest.Shared(t).Produce(topic, &kgo.Record{Value: []byte("body"), Headers: asHeaders(settings{"ce_specversion": "1.0"})})
	assert.Equal(t, "body", string(next(t, messages).Data))
	assert.Contains(t, p.log.String(), "no valid CloudEvent")
}
