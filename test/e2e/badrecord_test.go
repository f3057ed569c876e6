package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"sluice/test/kafkatest"
	"sluice/test/replica"
)

func noise(size int) []byte {
	b := make([]byte, size)
	rand.Read(b)
	return b
}

func TestRecordsTooLargeForKafkaBecomeDeadLetters(t *testing.T) {
	inModes(t, func(b *bridge, mode replica.Mode) {
		t, errorTopic := b.T, b.Name+".errors"
		// The first fits as it is but not in base64, and the last is over daprd's limit too.
		bodies := [][]byte{[]byte(`"first"`), noise(900_000), noise(2_000_000), noise(5_000_000), []byte(`"last"`)}
		for _, body := range bodies {
			b.Rabbit().Publish(b.Name, amqp091.Publishing{MessageId: "key", Headers: amqp091.Table{"tenant": "acme"}, Body: body})
		}
		b.configure(mode, "key: messageId,", "", "deadLetter: {topic: "+errorTopic+"}")
		b.RunToEnd(mode, 0)

		var data []string
		for _, r := range b.Kafka.Read(b.Name, 2) {
			var e event.Event
			require.NoError(t, json.Unmarshal(r.Value, &e))
			data = append(data, string(e.Data()))
		}
		letters := map[int]int{}
		for _, letter := range b.Kafka.Read(errorTopic, 3) {
			headers := kafkatest.Headers(letter)
			offset, err := strconv.Atoi(headers["sluice-offset"])
			require.NoError(t, err)
			letters[offset]++
			require.Equal(t, []string{"key", "acme", b.Name}, []string{string(letter.Key), headers["tenant"], headers["sluice-partition"]})
			require.Contains(t, headers["sluice-error"], "max.message.bytes")
			require.True(t, bytes.HasPrefix(bodies[offset], letter.Value))
			if offset == 1 {
				require.Len(t, letter.Value, len(bodies[1]))
				require.NotContains(t, headers, "sluice-truncated")
			} else {
				require.Greater(t, len(letter.Value), 900_000)
				require.Equal(t, strconv.Itoa(len(bodies[offset])), headers["sluice-truncated"])
			}
		}
		if mode == replica.Stock {
			require.Equal(t, []string{`"first"`, `"last"`}, slices.Compact(data))
			require.Len(t, letters, 3)
		} else {
			require.Equal(t, []string{`"first"`, `"last"`}, data)
			require.Equal(t, map[int]int{1: 1, 2: 1, 3: 1}, letters)
		}
	}, allModes...)
}

func TestABadRecordStopsOnlyItsPartition(t *testing.T) {
	inModes(t, func(b *bridge, mode replica.Mode) {
		t, other, large := b.T, b.Name+"-other", string(noise(2_000_000))
		b.Rabbit().Create(other)
		b.Rabbit().PublishText(b.Name, "before", large, "after")
		b.configure(mode, fmt.Sprintf("streams: [%s, %s],", b.Name, other), "format: raw, createTopic: {partitions: 1},")
		require.Contains(t, b.RunToEnd(mode, 1), "bad record at offset 1 of "+b.Name)

		r := b.Run(mode)
		stopped, ready := b.awaitPartition(r, b.Name, "stopped")
		require.False(t, ready)
		require.Regexp(t, `offset 1 .* takes 1048588`, stopped.Error)
		require.EqualValues(t, 1, stopped.Offsets[b.Name])
		b.Rabbit().PublishText(other, "other")
		b.requireValues("before", "other")

		b.Kafka.Set(b.Name, "max.message.bytes", "3000000")
		b.requireValues("before", "other", large, "after")
		require.NoError(t, r.WaitReady(b.Ctx))
	}, replica.Embedded, replica.Sidecar)
}

func TestNothingIsCommittedWhileTheDeadLetterTopicRefuses(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	errorTopic := b.Name + ".errors"
	b.Rabbit().PublishText(b.Name, string(noise(2_000_000)), "after")
	b.configure(replica.Embedded, "", "format: raw,", "deadLetter: {topic: "+errorTopic+", createTopic: false}")
	r := b.Run(replica.Embedded)
	stopped, _ := b.awaitPartition(r, b.Name, "stopped")
	require.Contains(t, stopped.Error, errorTopic+`" does not exist`)
	require.Zero(t, stopped.Offsets[b.Name])

	b.Kafka.Create(errorTopic, 1)
	b.requireValues("after")
	require.Len(t, b.Kafka.Read(errorTopic, 1), 1)
}

func TestARecreatedStreamIsNoticed(t *testing.T) {
	t.Parallel()
	for _, count := range []int{5, 60} {
		t.Run(strconv.Itoa(count), func(t *testing.T) {
			t.Parallel()
			b := newBridge(t)
			old, fresh := slices.Repeat([]string{"old"}, 50), slices.Repeat([]string{"new"}, count)
			b.Rabbit().PublishText(b.Name, old...)
			b.configure(replica.Embedded, "", "format: cloudevents-binary,")
			b.RunToEnd(replica.Embedded, 0)

			_, err := b.Rabbit().Channel.QueueDelete(b.Name, false, false, false)
			require.NoError(t, err)
			b.Rabbit().Create(b.Name)
			b.Rabbit().PublishText(b.Name, fresh...)
			require.Regexp(t, `was recreated.*offset 50.*onGap: continue`, b.RunToEnd(replica.Embedded, 1))

			b.configure(replica.Embedded, "", "format: cloudevents-binary,", "onGap: continue")
			b.RunToEnd(replica.Embedded, 0)
			b.requireValues(slices.Concat(old, fresh)...)
			ids := map[string]bool{}
			for _, r := range b.Kafka.Read(b.Name, 50+count) {
				ids[kafkatest.Headers(r)["ce_id"]] = true
			}
			require.Len(t, ids, 50+count, "offsets recur, and ids must not")
		})
	}
}

func TestADeletedStateTopicIsNoFirstStart(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	b.Rabbit().PublishText(b.Name, "once")
	b.configure(replica.Embedded, "", "format: raw,")
	b.RunToEnd(replica.Embedded, 0)
	_, err := b.Kafka.Admin.DeleteTopic(b.Ctx, b.StateTopic())
	require.NoError(t, err)
	require.Contains(t, b.RunToEnd(replica.Embedded, 1), "is damaged")
	b.requireValues("once")
}

func TestStartNextIsPinnedAtTheFirstRun(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	b.Rabbit().PublishText(b.Name, "earlier")
	b.configure(replica.Embedded, "start: next,", "format: raw,")
	b.RunToEnd(replica.Embedded, 0)
	b.Rabbit().PublishText(b.Name, "1", "2", "3")
	b.RunToEnd(replica.Embedded, 0)
	b.requireValues("1", "2", "3")
}
