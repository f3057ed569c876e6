package kafka

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

func TestRecordsComeAsWrittenUnderEveryCodec(t *testing.T) {
	b := newBench(t, 1)
	long, at := bytes.Repeat([]byte("long"), 50_000), time.Now().Add(-time.Minute).Truncate(time.Millisecond)
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	var sent []*kgo.Record
	for _, codec := range codecs {
		batch := []*kgo.Record{
			{Key: []byte("k"), Value: long, Timestamp: at, Headers: []kgo.RecordHeader{{Key: "ce_specversion", Value: []byte("1.0")}, {Key: "a"}, {Key: "a", Value: []byte{}}}},
			{Key: []byte{}, Timestamp: at.Add(-time.Second)},
			{Value: []byte{}, Timestamp: at.Add(time.Second)},
		}
		require.NoError(t, b.client(kgo.ProducerBatchCompression(codec), kgo.DefaultProduceTopic(b.name)).ProduceSync(b.ctx, batch...).FirstErr())
		sent = append(sent, batch...)
	}
	l := b.lane(config.Kafka{})
	got, _ := b.readAll(l, b.start(l))
	require.Len(t, got, len(sent))
	for i, want := range sent {
		var headers []record.Header
		for _, h := range want.Headers {
			headers = append(headers, record.Header{Key: []byte(h.Key), Value: h.Value})
		}
		require.Equal(t, record.Record{
			Origin: got[0].Origin, Stamp: got[0].Stamp, Offset: int64(i), Time: want.Timestamp.UnixMilli(), Key: want.Key, Value: want.Value, Headers: headers,
		}, got[i])
	}
	require.Equal(t, b.name+"-0", got[0].Origin.Partition)
}

func TestAnEventsHeadersAreLiftedOnlyWhenAsked(t *testing.T) {
	b := newBench(t, 1)
	headers := []kgo.RecordHeader{{Key: "ce_id", Value: []byte("7")}, {Key: "tag", Value: []byte("t")}, {Key: "content-type", Value: []byte("text/plain")}}
	event, plain := b.records(0, "event")[0], b.records(0, "plain")[0]
	event.Headers, plain.Headers = append(slices.Clip(headers), kgo.RecordHeader{Key: "ce_specversion", Value: []byte("1.0")}), headers
	require.NoError(t, b.producer.ProduceSync(b.ctx, event, plain).FirstErr())
	l := b.lanes(b.source(config.Kafka{}, func(o *Options) { o.Events = true }))[0]
	got, _ := b.readAll(l, b.start(l))
	show := func(r record.Record) string { return fmt.Sprintf("%s %s %s", r.ContentType, r.Attributes, r.Headers) }
	require.Equal(t, "text/plain [{id 7} {specversion 1.0}] [{tag t}]", show(got[0]))
	require.Equal(t, "text/plain [] [{ce_id 7} {tag t}]", show(got[1]))
}

func TestGrowthCountsAgainstABatch(t *testing.T) {
	b := newBench(t, 1)
	b.produce(0, "a", "b", "c")
	l := b.lanes(b.source(config.Kafka{}, func(o *Options) { o.Growth = func(*record.Record) int { return 1 << 20 } }))[0]
	r := b.open(l, b.start(l))
	for read := 0; read < 3; {
		batch, err := r.Read(b.ctx, 1<<20)
		require.NoError(t, err)
		require.LessOrEqual(t, len(batch.Records()), 1)
		read += len(batch.Records())
	}
}

func TestOnlyCommittedRecordsComeAndThePositionPassesTheRest(t *testing.T) {
	b := newBench(t, 1)
	first, second := b.client(kgo.TransactionalID(b.name+"1")), b.client(kgo.TransactionalID(b.name+"2"))
	begin := func(client *kgo.Client, values ...string) {
		require.NoError(t, client.BeginTransaction())
		require.NoError(t, client.ProduceSync(b.ctx, b.records(0, values...)...).FirstErr())
	}
	end := func(client *kgo.Client, how kgo.TransactionEndTry) {
		require.NoError(t, client.EndTransaction(b.ctx, how))
	}
	begin(first, "aborted", "aborted")
	begin(second, "a")
	b.produce(0, "b")
	end(first, kgo.TryAbort)
	begin(first, "c")
	end(second, kgo.TryCommit)
	end(first, kgo.TryCommit)
	begin(second, "aborted")
	end(second, kgo.TryAbort)
	begin(first, "open")

	l := b.lane(config.Kafka{})
	r := b.open(l, b.start(l))
	got, _ := b.readTo(l, r, b.at(10))
	require.Equal(t, []string{"a", "b", "c"}, values(got))
	stable, err := l.End(b.ctx)
	require.NoError(t, err)
	require.Equal(t, b.at(10), stable)

	inside, err := l.Seek(b.ctx, nil, b.name+"-0", pipeline.Target{Offset: 1})
	require.NoError(t, err)
	got, _ = b.readAll(l, inside)
	require.Equal(t, []string{"a", "b", "c"}, values(got))

	end(first, kgo.TryCommit)
	got, _ = b.readTo(l, r, b.at(12))
	require.Equal(t, []string{"open"}, values(got))
}

func TestEachPositionInsideABatchResumesWithTheNextRecord(t *testing.T) {
	b := newBench(t, 3)
	for partition := range int32(3) {
		b.produce(partition, fmt.Sprint(partition, "a"), fmt.Sprint(partition, "b"))
	}
	l := b.lane(config.Kafka{})
	r, all := b.open(l, b.start(l)), []string{"0a", "0b", "1a", "1b", "2a", "2b"}
	for seen := 0; seen < len(all); {
		batch, err := r.Read(b.ctx, 3*recordBytes)
		require.NoError(t, err)
		require.LessOrEqual(t, len(batch.Records()), 3)
		for n := range len(batch.Records()) {
			rest, _ := b.readAll(l, batch.PositionAfter(n))
			require.Equal(t, all[seen:], values(rest))
			seen++
		}
		batch.Release()
	}
}

func TestABusyPartitionStarvesNoOtherAndAPausedOneStands(t *testing.T) {
	b := newBench(t, 3)
	large := strings.Repeat("x", 900_000)
	plain := b.client(kgo.ProducerBatchCompression(kgo.NoCompression()))
	require.NoError(t, plain.ProduceSync(b.ctx, slices.Concat(b.records(0, slices.Repeat([]string{large}, 8)...), b.records(1, large), b.records(2, "paused"))...).FirstErr())
	l := b.lane(config.Kafka{})
	got, _ := b.readTo(l, b.open(l, b.start(l), b.name+"-2"), b.at(8, 1, 0))
	require.Len(t, got, 9)
	require.EqualValues(t, 1, got[1].Origin.Index)
}

func TestStartHoldsOnlyForWhatThePipelineBeganWith(t *testing.T) {
	b := newBench(t, 2)
	noon := time.Now().Add(-time.Hour)
	early := b.records(0, "a", "b", "c")
	for i, r := range early {
		r.Timestamp = noon.Add(time.Duration(i) * time.Minute)
	}
	old := b.records(1, "d")[0]
	old.Timestamp = noon
	require.NoError(t, b.producer.ProduceSync(b.ctx, append(early, old)...).FirstErr())
	for want, start := range map[[2]int64]config.KafkaStart{
		{0, 0}: {Kind: "first"}, {3, 1}: {Kind: "next"}, {1, 1}: {Kind: "time", Time: noon.Add(time.Second)},
		{2, 0}: {Kind: "offsets", Offsets: map[string]int64{b.name + "-0": 2}},
	} {
		l := b.lane(config.Kafka{Start: start})
		require.Equal(t, b.at(want[:]...), b.offsets(l, b.start(l)), start.Kind)
	}
	_, err := b.lane(config.Kafka{Start: config.KafkaStart{Kind: "offsets", Offsets: map[string]int64{b.name + "-0": 4}}}).Start(b.ctx)
	require.ErrorContains(t, err, "has no offset 4; choose one from 0 to 3")
	require.True(t, pipeline.IsStop(err))

	next := config.Kafka{Pattern: regexp.QuoteMeta(b.name) + ".*", Start: config.KafkaStart{Kind: "next"}}
	hide := func(o *Options) { o.Hidden = []string{b.name + ".state"} }
	running := b.source(next, hide)
	l := b.lanes(running)[0]
	stored := b.start(l)
	r := b.open(l, stored)

	_, err = b.admin.UpdatePartitions(b.ctx, 3, b.name)
	require.NoError(t, err)
	b.create(b.name+".new", 1, nil)
	b.create(b.name+".state", 1, nil)
	require.NoError(t, b.client().ProduceSync(b.ctx, b.records(2, "grown")[0],
		&kgo.Record{Topic: b.name + ".new", Value: []byte("new")}, &kgo.Record{Topic: b.name + ".state", Value: []byte("hidden")}).FirstErr())
	b.lanes(running)
	end := b.at(3, 1, 1)
	end[b.name+".new-0"] = 1
	got, _ := b.readTo(l, r, end)
	require.ElementsMatch(t, []string{"grown", "new"}, values(got))

	next.Lanes = 5
	restarted := b.lanes(b.source(next, hide))
	require.Len(t, restarted, 1, "the stored number of lanes holds")
	for _, from := range []record.Position{stored, b.start(restarted[0])} {
		got, _ = b.readAll(restarted[0], from)
		require.ElementsMatch(t, []string{"grown", "new"}, values(got))
	}
}

func TestGapsNameTheirPartitionAndBothOffsets(t *testing.T) {
	b := newBench(t, 2)
	b.produce(0, "a")
	b.produce(1, "b", "c", "d")
	s := b.source(config.Kafka{})
	l := b.lanes(s)[0]
	_, end := b.readAll(l, b.start(l))

	behind, err := l.Seek(b.ctx, end, b.name+"-1", pipeline.Target{Offset: 1})
	require.NoError(t, err)
	var deleted kadm.Offsets
	deleted.AddOffset(b.name, 1, 2, -1)
	_, err = b.admin.DeleteRecords(b.ctx, deleted)
	require.NoError(t, err)
	gap := b.gap(l, behind)
	require.Equal(t, b.name+"-1", gap.Partition)
	require.Contains(t, gap.Reason, "from offset 1, and now begins at 2")
	require.Equal(t, b.at(1, 2), b.offsets(l, gap.Resume))
	_, err = l.Seek(b.ctx, end, b.name+"-1", pipeline.Target{Offset: 1})
	require.Equal(t, &pipeline.RangeError{Partition: b.name + "-1", Offset: 1, First: 2, End: 3}, err)

	// With a leader epoch the broker answers where the logs part, and without one that the offset is out of range.
	for _, ahead := range []string{`"1":[9,0]`, `"1":[9,-1]`} {
		gap = b.gap(l, bytes.Replace(end, []byte(`"1":[3,0]`), []byte(ahead), 1))
		require.Contains(t, gap.Reason, "from offset 9, and its log was truncated to offset 3")
		require.Equal(t, b.at(1, 3), b.offsets(l, gap.Resume))
	}

	reading := b.open(l, end)
	_, err = b.admin.DeleteTopic(b.ctx, b.name)
	require.NoError(t, err)
	b.eventually(func(t *assert.CollectT) {
		_, err := s.Lanes(b.ctx)
		require.ErrorContains(t, err, "does not exist; create it")
	})
	b.create(b.name, 1, nil)
	require.NoError(t, b.client().ProduceSync(b.ctx, b.records(0, "x", "y", "z")...).FirstErr())
	b.lanes(s)
	for err = nil; err == nil; {
		_, err = reading.Read(b.ctx, 1<<20)
	}
	require.ErrorContains(t, err, "was recreated")
	got, _ := b.readAll(l, b.gap(l, end).Resume)
	require.Equal(t, []string{"x", "y", "z"}, values(got))
}

func TestCompactionIsNoGap(t *testing.T) {
	b := newBench(t, 1)
	b.name += ".compact"
	b.create(b.name, 1, map[string]*string{"cleanup.policy": new("compact"), "segment.ms": new("100"), "min.cleanable.dirty.ratio": new("0")})
	write := func(key string) {
		require.NoError(t, b.producer.ProduceSync(b.ctx, &kgo.Record{Topic: b.name, Key: []byte(key), Value: []byte(key)}).FirstErr())
	}
	for range 3 {
		write("same")
	}
	s := b.source(config.Kafka{})
	l := b.lanes(s)[0]
	from, err := l.Seek(b.ctx, nil, b.name+"-0", pipeline.Target{Offset: 1})
	require.NoError(t, err)
	for {
		write("roll")
		if got, _ := b.readAll(l, from); got[0].Offset == 2 {
			require.True(t, got[0].Origin.Compacted)
			break
		}
		time.Sleep(200 * time.Millisecond)
	}
	require.Equal(t, map[string]string{"cleanup.policy": "compact"}, s.TopicConfig(b.name))
}

func TestAStageCreatesItsTopicAndKeepsItsPartitionCount(t *testing.T) {
	b := newBench(t, 2)
	fixed := func(o *Options) { o.FixedPartitions, o.LanePrefix = 3, "saga-" }
	_, err := b.source(config.Kafka{}, fixed).Lanes(b.ctx)
	require.ErrorContains(t, err, "has 2 partitions, and its records are placed among 3")

	made := b.name + ".made"
	for count, s := range map[int]*Source{
		3: b.source(config.Kafka{Topics: []string{made + "3"}}, fixed),
		4: b.source(config.Kafka{Topics: []string{made + "4"}, Create: map[string]config.CreateTopic{made + "4": {Partitions: 4}}}),
	} {
		b.eventually(func(t *assert.CollectT) {
			lanes, err := s.Lanes(b.ctx)
			require.NoError(t, err)
			require.Equal(t, s.options.LanePrefix+"lane-0", lanes[0].Name())
			end, err := lanes[0].End(b.ctx)
			require.NoError(t, err)
			require.Len(t, end, count)
		})
	}
	_, err = b.admin.DeleteTopics(b.ctx, made+"3", made+"4")
	require.NoError(t, err)
}
