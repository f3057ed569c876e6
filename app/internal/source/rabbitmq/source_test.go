package rabbitmq

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"sluice/app/internal/record"
	"sluice/app/internal/source/rabbitmq/stream"
	"sluice/test/stack"
)

func TestPlainLanesNeedNoBroker(t *testing.T) {
	t.Parallel()
	settings := settingsFor(stack.FreeAddr(), "eu/new orders", "b", "b")
	settings.SuperStreams = []string{"clicks"}
	lanes, err := newSource(t, settings).Lanes(t.Context())
	requireOutage(t, err)
	require.Len(t, lanes, 2)
	require.Equal(t, record.Origin{
		Name:      "eu/new orders",
		Partition: "eu/new orders",
		Index:     stableHash("eu/new orders"),
		URI:       "/rabbitmq/%2F/eu%2Fnew%20orders",
		EventType: "com.rabbitmq.stream.message",
	}, lanes[0].(*lane).origin)
	require.EqualValues(t, 0xe70c2de5&0x7fffffff, lanes[1].(*lane).origin.Index, "FNV-1a; a change would move records between partitions")
}

func TestStoredPositions(t *testing.T) {
	t.Parallel()
	const stored = `{"version":1,"offset":12,"chunk":{"id":10,"time":1700000000000,"crc":4000000000}}`
	require.JSONEq(t, stored, string(position{Offset: 12, Chunk: fingerprint{10, 1700000000000, 4000000000}}.encode()))

	l := newLane(t, settingsFor(stack.FreeAddr(), "orders"))
	for text, want := range map[string]int64{stored: 12, `{"version":1,"offset":7}`: 7} {
		offsets, err := l.Offsets(record.Position(text))
		require.NoError(t, err)
		require.Equal(t, record.Offsets{"orders": want}, offsets)
	}
	_, err := l.Open(t.Context(), record.Position(`{"version":2,"offset":"new form"}`))
	requireStop(t, err, "version 2")
	for _, damaged := range []string{``, `{}`, `7`, `{"version":1}`, `{"version":1,"offset":-1}`, `{"version":1,"offset":1,"chunk":{"id":2}}`} {
		_, err := l.Offsets(record.Position(damaged))
		requireStop(t, err, "is not one of a RabbitMQ stream")
	}
}

func TestSearchNewestEndsThoughTheStreamGrows(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.Int64Range(1, 50).Draw(t, "records a chunk")
		chunks := rapid.Int64Range(1, 1_000_000).Draw(t, "chunks")
		known := &stream.Chunk{First: size * rapid.Int64Range(0, chunks-1).Draw(t, "known chunk"), Records: size}
		growth := rapid.Int64Range(0, 100).Draw(t, "chunks written during each peek")
		endAtStart, peeks := chunks*size, 0
		newest, err := searchNewest(known, func(offset int64) (*stream.Chunk, error) {
			peeks++
			chunks += growth
			index := offset / size
			if index >= chunks {
				return nil, nil
			}
			return &stream.Chunk{First: index * size, Records: size}, nil
		})
		require.NoError(t, err)
		require.GreaterOrEqual(t, newest.End(), endAtStart)
		require.Less(t, peeks, 60)
	})
}
