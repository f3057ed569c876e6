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
	"github.com/twmb/franz-go/pkg/kadm"

	"sluice/test/replica"
)

func noise(size int) []byte {
	b := make([]byte, size)
	rand.Read(b)
	return b
}

func TestRecordsTooLargeForKafkaBecomeDeadLetters(t *testing.T) {
	inModes(t, func(b *bridge, mode replica.Mode) {
		t, errorTopic := b.t, b.name+".errors"
		// The first fits as it is but not in base64, and the last is over daprd's limit too.
		bodies := [][]byte{[]byte(`"first"`), noise(900_000), noise(2_000_000), noise(5_000_000), []byte(`"last"`)}
		for _, body := range bodies {
			b.publish(b.name, amqp091.Publishing{MessageId: "key", Headers: amqp091.Table{"tenant": "acme"}, Body: body})
		}
		b.configure(mode, "key: messageId,", "", "deadLetter: {topic: "+errorTopic+"}")
		b.runToEnd(mode, 0)

		var data []string
		for _, r := range b.records(b.name, 2) {
			var e event.Event
			require.NoError(t, json.Unmarshal(r.Value, &e))
			data = append(data, string(e.Data()))
		}
		letters := map[int]int{}
		for _, letter := range b.records(errorTopic, 3) {
			headers := headersOf(letter)
			offset, err := strconv.Atoi(headers["sluice-offset"])
			require.NoError(t, err)
			letters[offset]++
			require.Equal(t, []string{"key", "acme", b.name}, []string{string(letter.Key), headers["tenant"], headers["sluice-partition"]})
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
		t, other, large := b.t, b.name+"-other", string(noise(2_000_000))
		b.createStream(other)
		b.publish(b.name, texts("before", large, "after")...)
		b.configure(mode, fmt.Sprintf("streams: [%s, %s],", b.name, other), "format: raw, createTopic: {partitions: 1},")
		require.Contains(t, b.runToEnd(mode, 1), "bad record at offset 1 of "+b.name)

		r := b.run(mode)
		stopped, ready := b.awaitPartition(r, b.name, "stopped")
		require.False(t, ready)
		require.Regexp(t, `offset 1 .* takes 1048588`, stopped.Error)
		require.EqualValues(t, 1, stopped.Offsets[b.name])
		b.publish(other, texts("other")...)
		b.requireValues("before", "other")

		_, err := b.admin.AlterTopicConfigs(b.ctx, []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("3000000")}}, b.name)
		require.NoError(t, err)
		b.requireValues("before", "other", large, "after")
		require.NoError(t, r.WaitReady(b.ctx))
	}, replica.Embedded, replica.Sidecar)
}

func TestNothingIsCommittedWhileTheDeadLetterTopicRefuses(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	errorTopic := b.name + ".errors"
	b.publish(b.name, texts(string(noise(2_000_000)), "after")...)
	b.configure(replica.Embedded, "", "format: raw,", "deadLetter: {topic: "+errorTopic+", createTopic: false}")
	r := b.run(replica.Embedded)
	stopped, _ := b.awaitPartition(r, b.name, "stopped")
	require.Contains(t, stopped.Error, errorTopic+`" does not exist`)
	require.Zero(t, stopped.Offsets[b.name])

	_, err := b.admin.CreateTopic(b.ctx, 1, -1, nil, errorTopic)
	require.NoError(t, err)
	b.requireValues("after")
	require.Len(t, b.records(errorTopic, 1), 1)
}

func TestARecreatedStreamIsNoticed(t *testing.T) {
	t.Parallel()
	for _, count := range []int{5, 60} {
		t.Run(strconv.Itoa(count), func(t *testing.T) {
			t.Parallel()
			b := newBridge(t)
			old, fresh := slices.Repeat([]string{"old"}, 50), slices.Repeat([]string{"new"}, count)
			b.publish(b.name, texts(old...)...)
			b.configure(replica.Embedded, "", "format: cloudevents-binary,")
			b.runToEnd(replica.Embedded, 0)

			_, err := b.channel.QueueDelete(b.name, false, false, false)
			require.NoError(t, err)
			b.createStream(b.name)
			b.publish(b.name, texts(fresh...)...)
			require.Regexp(t, `was recreated.*offset 50.*onGap: continue`, b.runToEnd(replica.Embedded, 1))

			b.configure(replica.Embedded, "", "format: cloudevents-binary,", "onGap: continue")
			b.runToEnd(replica.Embedded, 0)
			b.requireValues(slices.Concat(old, fresh)...)
			ids := map[string]bool{}
			for _, r := range b.records(b.name, 50+count) {
				ids[headersOf(r)["ce_id"]] = true
			}
			require.Len(t, ids, 50+count, "offsets recur, and ids must not")
		})
	}
}

func TestADeletedStateTopicIsNoFirstStart(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	b.publish(b.name, texts("once")...)
	b.configure(replica.Embedded, "", "format: raw,")
	b.runToEnd(replica.Embedded, 0)
	_, err := b.admin.DeleteTopic(b.ctx, b.stateTopic())
	require.NoError(t, err)
	require.Contains(t, b.runToEnd(replica.Embedded, 1), "is damaged")
	b.requireValues("once")
}

func TestStartNextIsPinnedAtTheFirstRun(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	b.publish(b.name, texts("earlier")...)
	b.configure(replica.Embedded, "start: next,", "format: raw,")
	b.runToEnd(replica.Embedded, 0)
	b.publish(b.name, texts("1", "2", "3")...)
	b.runToEnd(replica.Embedded, 0)
	b.requireValues("1", "2", "3")
}
