package rabbitmq

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	official "github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/test/stack"
)

func TestRecreatedStream(t *testing.T) {
	t.Parallel()
	checkRecreation(t, sharedBroker(t))
}

func checkRecreation(t *testing.T, b broker) {
	for _, fresh := range []int{0, 5, 60} {
		name := b.newStream()
		b.publish(name, numbered("old", 0, 25), numbered("old", 25, 50))
		l := newLane(t, b.settings(name))
		running := open(t, l, startOfLane(t, l))
		old := readTo(t, running, 50)

		b.recreate(name)
		if fresh > 0 {
			b.publish(name, numbered("new", 0, fresh))
		}
		_, err := running.Read(testContext(t), batchBytes)
		requireOutage(t, err)
		_, err = l.Open(testContext(t), old.position)
		require.Contains(t, requireGap(t, err).Reason, "recreated or truncated")

		_, err = newLane(t, b.settings(name)).Open(testContext(t), old.position)
		gap := requireGap(t, err)
		require.Contains(t, gap.Reason, "up to offset 50")
		b.publish(name, numbered("new", fresh, fresh+1))
		resumed := readRest(t, l, gap.Resume)
		require.Equal(t, numbered("new", 0, fresh+1), resumed.bodies())
		require.NotEqual(t, old.records[0].Stamp, resumed.records[0].Stamp)
	}
}

// A crash cuts the tail. That is the same as a position which remembers a chunk that is not there.
func TestTruncatedStreamResumesAtTheCut(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	name := b.newStream()
	b.publish(name, numbered("kept", 0, 10))
	time.Sleep(5 * time.Millisecond)
	lost := position{Offset: 30, Chunk: fingerprint{ID: 20, Time: time.Now().UnixMilli(), CRC: 1}}.encode()
	time.Sleep(5 * time.Millisecond)
	l := newLane(t, b.settings(name))
	for _, written := range []int{0, 5, 60} {
		if written > 0 {
			b.publish(name, numbered("new", 0, written))
		}
		_, err := l.Open(testContext(t), lost)
		require.EqualValues(t, 10, offsetOf(t, requireGap(t, err).Resume))
	}
}

func TestAnotherStreamIsReadFromItsStart(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	older, younger := b.newStream(), b.newStream()
	b.publish(older, numbered("older", 0, 10))
	b.publish(younger, numbered("younger", 0, 5))
	_, err := newLane(t, b.settings(older)).Open(testContext(t), readAll(t, newLane(t, b.settings(younger))).position)
	require.Zero(t, offsetOf(t, requireGap(t, err).Resume))
}

func (b broker) newShortStream() string {
	name := stack.Name(b.t)
	sizes := official.ByteCapacity{}
	b.declare(name, official.NewStreamOptions().SetMaxLengthBytes(sizes.MB(40)).SetMaxSegmentSizeBytes(sizes.MB(4)))
	return name
}

// overflow publishes until retention has moved the start of a short stream past an offset.
func (b broker) overflow(name string, past int64) {
	p, filler := b.publisher(name, nil), strings.Repeat("x", 900_000)
	defer p.close()
	for l := newLane(b.t, b.settings(name)); offsetOf(b.t, startOfLane(b.t, l)) <= past; {
		p.send(messages(filler)...)
	}
}

func TestRetention(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	name := b.newShortStream()
	b.publish(name, numbered("m", 0, 10))
	l := newLane(t, b.settings(name))
	stalled := open(t, l, startOfLane(t, l))
	stored := readTo(t, stalled, 10).position
	b.overflow(name, 70) // more than the sockets hold

	_, err := l.Open(testContext(t), stored)
	gap := requireGap(t, err)
	oldest := offsetOf(t, gap.Resume)
	require.Greater(t, oldest, int64(70))
	require.Contains(t, gap.Reason, fmt.Sprintf("offset 10: retention has moved its start to offset %d", oldest))

	before, err := tryReadTo(t, stalled, math.MaxInt64)
	gap = requireGap(t, err)
	for i, offset := range before.offsets() {
		require.EqualValues(t, 10+i, offset)
	}
	require.Contains(t, gap.Reason, fmt.Sprintf("no longer holds offset %d:", 10+len(before.records)))
	require.Equal(t, offsetOf(t, gap.Resume), readRest(t, l, gap.Resume).records[0].Offset)

	atTheEdge := position{Offset: offsetOf(t, gap.Resume), Chunk: fingerprint{ID: 9, Time: 1, CRC: 1}}
	require.Equal(t, atTheEdge.Offset, readRest(t, l, atTheEdge.encode()).records[0].Offset, "only what was read is gone")

	settings := b.settings(name)
	settings.Start = config.Start{Kind: "offset", Offset: 3}
	require.Equal(t, atTheEdge.Offset, offsetOf(t, startOfLane(t, newLane(t, settings))))
}

func TestTrackingChunksAreNoGap(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	name := b.newStream()
	named := b.publisher(name, official.NewProducerOptions().SetProducerName("writes trailers"))
	defer named.close()
	named.send(messages("a")...)
	b.track(name)
	named.send(messages("b")...)
	b.track(name)
	l := newLane(t, b.settings(name))
	r := open(t, l, startOfLane(t, l))
	read := readTo(t, r, 4)
	require.Equal(t, []int64{0, 2}, read.offsets())

	b.track(name)
	tracking := readTo(t, r, 5)
	require.Empty(t, tracking.records)
	require.EqualValues(t, 5, endOfLane(t, l), "reading writes nothing to the stream")
	named.send(messages("c")...)
	require.Equal(t, []string{"c"}, readRest(t, l, tracking.position).bodies())
}
