package rabbitmq

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/app/internal/record"
	"sluice/app/internal/source/rabbitmq/stream"
)

func mixedChunks() [][]byte {
	m := numbered("m", 0, 14)
	return [][]byte{
		deliver(0, 3, entries(m[:3]...)),
		deliver(3, 0, subBatch(stream.Gzip, 0, 0, nil)),
		deliver(3, 10, slices.Concat(entry(m[3]), gzipped(m[4:8]...), subBatch(stream.Uncompressed, 2, 0, entries(m[8:10]...)), gzipped(m[10:13]...))),
		deliver(13, 1, entry(m[13])),
	}
}

func TestEveryPositionInABatchResumesExactly(t *testing.T) {
	t.Parallel()
	for _, maxBytes := range []int{0, 700, 1500, batchBytes} {
		r := readerOf(t, position{}, mixedChunks()...)
		for done := 0; done < 14; {
			b, err := r.Read(t.Context(), maxBytes)
			require.NoError(t, err)
			for n := 0; n <= len(b.Records()) && done+n < 14; n++ {
				at, err := decodePosition(b.PositionAfter(n))
				require.NoError(t, err)
				require.EqualValues(t, done+n, at.Offset)
				require.Equal(t, done+n > 0, at.anchored())
				require.Equal(t, numbered("m", done+n, 14), readTo(t, readerOf(t, at, mixedChunks()...), 14).bodies())
			}
			done += len(b.Records())
			b.Release()
		}
	}
}

func TestLargeChunksComeInBoundedBatchesThatStayValid(t *testing.T) {
	t.Parallel()
	const perChunk, chunks, maxBytes = 3000, 12, 32 << 10
	want := numbered(strings.Repeat("x", 100), 0, perChunk*chunks)
	var frames [][]byte
	for i := range chunks {
		bodies := want[i*perChunk:][:perChunk]
		data := entries(bodies...)
		if i%2 == 1 {
			data = slices.Concat(gzipped(bodies[:1000]...), entries(bodies[1000:1010]...), gzipped(bodies[1010:]...))
		}
		frames = append(frames, deliver(int64(i*perChunk), perChunk, data))
	}
	r := readerOf(t, position{}, frames...)
	var (
		held []record.Batch
		got  []string
	)
	finishOldest := func() {
		got = append(got, haul{records: held[0].Records()}.bodies()...)
		held[0].Release()
		held = held[1:]
	}
	for read := 0; read < len(want); {
		b, err := r.Read(t.Context(), maxBytes)
		require.NoError(t, err)
		require.LessOrEqual(t, (len(b.Records())-1)*(recordSize+100), maxBytes)
		read += len(b.Records())
		if held = append(held, b); len(held) > 40 {
			finishOldest()
		}
	}
	r.Close()
	readTo(t, readerOf(t, position{}, frames[0]), perChunk) // reuses whatever was wrongly freed
	for len(held) > 0 {
		finishOldest()
	}
	require.Equal(t, want, got)
}

func TestDamagedSubBatchGivesBadRecords(t *testing.T) {
	t.Parallel()
	good := gzipped("a", "b", "c")[11:]
	plainSize := len(entries("a", "b", "c"))
	for reason, damaged := range map[string][]byte{
		"gzip":                   subBatch(stream.Gzip, 3, plainSize, []byte("not compressed at all")),
		"no such compression":    subBatch(7, 3, plainSize, good),
		"the limit is 64 MiB":    subBatch(stream.Gzip, 3, stream.MaxSubBatch+1, good),
		"does not have the size": subBatch(stream.Gzip, 3, plainSize-1, good),
		"holds 2 of the 3":       subBatch(stream.Uncompressed, 3, 0, entries("a", "b")),
		"more than the 3":        subBatch(stream.Uncompressed, 3, 0, entries("a", "b", "c", "d")),
	} {
		read := readTo(t, readerOf(t, position{}, deliver(0, 5, slices.Concat(entry("before"), damaged, entry("after")))), 5)
		require.Equal(t, []string{"before", string(damaged[11:]), "", "", "after"}, read.bodies())
		require.Equal(t, []int64{0, 1, 2, 3, 4}, read.offsets())
		for _, bad := range read.records[1:4] {
			require.ErrorContains(t, bad.Fault, "offsets 1 to 3")
			require.ErrorContains(t, bad.Fault, reason)
		}
		require.NoError(t, read.records[4].Fault)
	}
}

func TestRecordsBeforeAFailureAreDelivered(t *testing.T) {
	t.Parallel()
	badChecksum := deliver(1, 1, entry("b"))
	badChecksum[len(badChecksum)-1] ^= 1
	huge := deliver(1, 1, nil)
	binary.BigEndian.PutUint32(huge, uint32(len(huge)-4+stream.MaxChunk+1))
	binary.BigEndian.PutUint32(huge[dataSizeAt:], stream.MaxChunk+1)

	failure := func(frame []byte) error {
		read, err := tryReadTo(t, readerOf(t, position{}, deliver(0, 1, entry("a")), frame), 2)
		require.Equal(t, []string{"a"}, read.bodies())
		require.EqualValues(t, 1, offsetOf(t, read.position))
		return err
	}
	requireOutage(t, failure(badChecksum))
	require.ErrorContains(t, failure(badChecksum), "checksum")
	require.ErrorContains(t, failure(slices.Concat(u32(stream.MaxFrame+5), u16(0x10), u16(1))), "the limit is 1048576")
	require.ErrorContains(t, failure(wireFrame(0x16, u32(1), u16(14), u16(3), []byte("big"))), "frame too large")
	requireStop(t, failure(huge), "offset 1", "256 MiB")
	requireStop(t, failure(deliver(1, 1, []byte{0, 0, 0, 9, 1})), "do not match its header", "offset 2")
	require.EqualValues(t, 7, offsetOf(t, requireGap(t, failure(deliver(7, 1, entry("h")))).Resume))
}

func TestMessagePastTheLimitIsABadRecord(t *testing.T) {
	t.Parallel()
	data := make([]byte, 4+stream.MaxMessage+1, 4+stream.MaxMessage+64)
	binary.BigEndian.PutUint32(data, stream.MaxMessage+1)
	frame := deliver(0, 2, append(data, entry("next")...))
	read := readTo(t, cannedReader(t, settingsFor(""), position{}, func(w io.Writer) { _, _ = w.Write(frame) }), 2)
	require.ErrorContains(t, read.records[0].Fault, "the limit is 64 MiB")
	require.Equal(t, "next", string(read.records[1].Value))
}

// A replica that trails sends chunks from before the position, until it has caught up.
func TestTrailingReplicaIsNoGap(t *testing.T) {
	t.Parallel()
	at, err := decodePosition(readTo(t, readerOf(t, position{}, mixedChunks()[:3]...), 13).position)
	require.NoError(t, err)
	require.Equal(t, []string{"m13"}, readTo(t, readerOf(t, at, mixedChunks()...), 14).bodies())
}

func TestCancelAndCloseInterruptRead(t *testing.T) {
	t.Parallel()
	halfAChunk := deliver(0, 1, entry("never complete"))[:60]
	reason := errors.New("enough")
	ctx, cancel := context.WithCancelCause(t.Context())
	time.AfterFunc(poll, func() { cancel(reason) })
	_, err := readerOf(t, position{}, halfAChunk).Read(ctx, batchBytes)
	require.ErrorIs(t, err, reason)

	r := readerOf(t, position{}, halfAChunk)
	time.AfterFunc(poll, r.Close)
	_, err = r.Read(t.Context(), batchBytes)
	require.ErrorContains(t, err, "closed")
}

// endlessReader gets keyed messages with bodies of 200 B.
func endlessReader(t testing.TB, perChunk int) *reader {
	key := []byte{0, 0x53, 0x73, 0xc0, 11, 1, 0xa1, 8, 'k', 'e', 'y', '-', '1', '2', '3', '4'}
	body := entry(strings.Repeat("x", 200))[4:]
	chunk := deliver(0, perChunk, slices.Repeat(slices.Concat(u32(len(key)+len(body)), key, body), perChunk))
	run := slices.Repeat(chunk, max(1, 1000/perChunk))
	settings := settingsFor("")
	settings.Key = config.Key{Kind: "messageId"}
	return cannedReader(t, settings, position{}, func(w io.Writer) {
		var err error
		for offset := 0; err == nil; _, err = w.Write(run) {
			for at := 0; at < len(run); at, offset = at+len(chunk), offset+perChunk {
				binary.BigEndian.PutUint64(run[at+firstOffsetAt:], uint64(offset))
			}
		}
	})
}

func drain(t testing.TB, r *reader, records int) {
	for records > 0 {
		b, err := r.Read(t.Context(), batchBytes)
		if err != nil || string(b.Records()[0].Key) != "key-1234" {
			t.Fatalf("no keyed record: %v", err)
		}
		records -= len(b.Records())
		b.Release()
	}
}

func TestReadDoesNotAllocatePerRecordOrChunk(t *testing.T) {
	const records = 50_000
	r := endlessReader(t, 1)
	require.Less(t, testing.AllocsPerRun(3, func() { drain(t, r, records) }), records/10.0)
}

// BenchmarkRead counts one record as an operation. It includes the sender and the loopback socket.
func BenchmarkRead(b *testing.B) {
	for name, perChunk := range map[string]int{"1 a chunk": 1, "100 a chunk": 100, "5000 a chunk": 5000} {
		b.Run(name, func(b *testing.B) {
			r := endlessReader(b, perChunk)
			b.ReportAllocs()
			b.SetBytes(200)
			b.ResetTimer()
			drain(b, r, b.N)
		})
	}
}

func FuzzCursor(f *testing.F) {
	for _, frame := range mixedChunks() {
		f.Add(frame[9+48:], uint16(binary.BigEndian.Uint32(frame[9+4:])))
	}
	f.Fuzz(func(t *testing.T, data []byte, records uint16) {
		var c cursor
		defer c.stored.clear()
		defer c.unpacked.clear()
		copy(c.load(&stream.Chunk{First: 5, Records: int64(records), Size: int64(len(data))}), data)
		for want := int64(6); !c.done(); want++ {
			if _, _, err := c.next(); err != nil {
				requireStop(t, err)
				return
			}
			if c.offset != want {
				t.Fatalf("at offset %d instead of %d", c.offset, want)
			}
		}
		require.Zero(t, c.inSubBatch)
	})
}
