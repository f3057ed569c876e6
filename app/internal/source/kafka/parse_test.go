package kafka

import (
	"encoding/binary"
	"hash/crc32"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/app/internal/pipeline"
)

const goldenPosition = `{"version":1,"topics":[{"name":"a","id":"AQAAAAAAAAAAAAAAAAAAAA","partitions":{"2":[40,3],"18":[0,-1]}},` +
	`{"name":"b","id":"AgAAAAAAAAAAAAAAAAAAAA","partitions":{"0":[9007199254740993,0]}}]}`

func TestWhatIsStoredKeepsItsMeaning(t *testing.T) {
	p := position{{place{"a", 2}, topicID{1}, mark{40, 3}}, {place{"a", 18}, topicID{1}, mark{0, noEpoch}}, {place{"b", 0}, topicID{2}, mark{1<<53 + 1, 0}}}
	require.Equal(t, goldenPosition, string(p.encode()))
	c := charter{Lanes: 16}
	require.Equal(t, []int{12, 13, 12, 5}, []int{c.laneOf("a", 0), c.laneOf("a", 1), c.laneOf("a", 16), c.laneOf("b", 0)})
	for stored, problem := range map[string]string{`{"version":2}`: "newer sluice", `{"version":1,"offset":7}`: "not one of Kafka topics"} {
		_, err := decodePosition([]byte(stored))
		require.ErrorContains(t, err, problem)
		require.True(t, pipeline.IsStop(err))
	}
}

func FuzzPosition(f *testing.F) {
	f.Add([]byte(goldenPosition))
	f.Fuzz(func(t *testing.T, stored []byte) {
		if p, err := decodePosition(stored); err == nil {
			again, err := decodePosition(p.encode())
			require.NoError(t, err)
			require.Equal(t, p, again)
		}
	})
}

func packBatch(attributes int16, count int32, records []byte) []byte {
	header := kmsg.RecordBatch{
		Length: int32(batchHeaderBytes - batchEpochAt + len(records)), Magic: batchMagic, Attributes: attributes,
		LastOffsetDelta: count - 1, NumRecords: count, MaxTimestamp: 99, Records: records,
	}
	packed := header.AppendTo(nil)
	binary.BigEndian.PutUint32(packed[batchMagicAt+1:], crc32.Checksum(packed[batchCRCEnd:], castagnoli))
	return packed
}

func packRecords(count int32) (packed []byte) {
	for i := range count {
		r := kmsg.Record{OffsetDelta: i, Key: []byte("key"), Value: make([]byte, 200), Headers: []kmsg.Header{{Key: "content-type", Value: []byte("v")}}}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		packed = r.AppendTo(packed)
	}
	return packed
}

func scanAll(b *batch, data []byte) error {
	s, of := scanner{data: data}, &log{events: true}
	for {
		more, err := s.nextBatch()
		if more {
			_, err = b.take(&s, of, 0, 1<<30)
		}
		if !more || err != nil {
			return err
		}
	}
}

func TestScanning(t *testing.T) {
	whole := packBatch(appendTimeBit, 100, packRecords(100))
	b := newBatch(nil)
	require.NoError(t, scanAll(b, append(whole[:len(whole):len(whole)], whole[:100]...)), "a broker cuts the last batch")
	require.Len(t, b.records, 100)
	require.EqualValues(t, 99, b.records[0].Time)
	require.LessOrEqual(t, testing.AllocsPerRun(10, func() {
		b.records, b.headers = b.records[:0], b.headers[:0]
		_ = scanAll(b, whole)
	}), 5.0)

	whole[len(whole)/2] ^= 1
	require.ErrorIs(t, scanAll(newBatch(nil), whole), errDamaged)
	whole[batchMagicAt] = 1
	require.ErrorIs(t, scanAll(newBatch(nil), whole), errOldFormat)
}

func FuzzScanner(f *testing.F) {
	f.Add(int16(0), int32(2), packRecords(2))
	f.Fuzz(func(t *testing.T, attributes int16, count int32, records []byte) {
		b := newBatch(nil)
		if scanAll(b, packBatch(attributes&^codecBits, count, records)) == nil {
			require.LessOrEqual(t, len(b.records), len(records))
			for i := 1; i < len(b.records); i++ {
				require.Greater(t, b.records[i].Offset, b.records[i-1].Offset)
			}
		}
		require.GreaterOrEqual(t, markAfter(records, mark{}).offset, int64(0))
		_ = scanAll(b, records) // it must only not panic
	})
}
