package e2e

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"sluice/test/kafkatest"
	"sluice/test/replica"
)

func sized(b []byte) []byte { return append(binary.BigEndian.AppendUint32(nil, uint32(len(b))), b...) }

// zstdBomb is a sub-batch of one record that unpacks to a gibibyte, whatever it declares.
func zstdBomb(t *testing.T, declared uint32) []byte {
	encoder, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	frames := bytes.Repeat(encoder.EncodeAll(make([]byte, 1<<20), nil), 1024)
	const zstdSubBatch = 0x80 | 4<<4
	return append(binary.BigEndian.AppendUint32([]byte{zstdSubBatch, 0, 1}, declared), sized(frames)...)
}

// nestedLists is an AMQP message whose body is lists within lists.
func nestedLists(depth int) []byte {
	const listBytes = 9
	message := []byte{0, 0x53, 0x77}
	for left := depth; left > 0; left-- {
		message = binary.BigEndian.AppendUint32(append(message, 0xd0), uint32(left*listBytes-4))
		message = binary.BigEndian.AppendUint32(message, 1)
	}
	return append(message, 0x40)
}

func TestInputPastTheLimitsIsRefusedQuicklyInLittleMemory(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	errorTopic, deepJSON := b.Name+".errors", strings.Repeat("[", 300_000)+strings.Repeat("]", 300_000)
	billionNulls := []byte{0, 0x53, 0x77, 0xf0, 0, 0, 0, 5, 0x40, 0, 0, 0, 0x40}
	entries := [][]byte{zstdBomb(t, 1<<30), zstdBomb(t, 1000), sized(nestedLists(100_000)), sized(billionNulls), sized([]byte("not AMQP"))}
	causes := []string{"64 MiB", "sub-batch", "100", "array", "AMQP 1.0"}
	publisher := b.Rabbit().Publisher(b.Name)
	for _, entry := range entries {
		require.NoError(t, publisher.PublishEntry(entry))
	}
	b.Rabbit().PublishText(b.Name, deepJSON)

	b.configure(replica.Embedded, "", "", "deadLetter: {topic: "+errorTopic+"}")
	began := time.Now()
	r := b.Run(replica.Embedded)
	require.Contains(t, string(b.Kafka.Read(b.Name, 1)[0].Value), `"data":"`+deepJSON+`"`, "JSON past the limit keeps its bytes")
	require.Less(t, time.Since(began), 20*time.Second)
	letters := b.Kafka.Read(errorTopic, len(entries))
	require.Len(t, letters, len(entries))
	for i, letter := range letters {
		require.Contains(t, kafkatest.Headers(letter)["sluice-error"], causes[i])
		require.True(t, len(letter.Value) > 0 && slices.Equal(letter.Value, entries[i][len(entries[i])-len(letter.Value):]), "the stored bytes")
	}
	peak, err := r.PeakMemory()
	require.NoError(t, err)
	if !replica.HasRaceDetector() { // whose shadow memory would count
		require.Less(t, peak, int64(200e6))
	}
}
