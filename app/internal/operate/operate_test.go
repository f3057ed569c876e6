package operate

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/app/internal/sink/pubsub"
	"sluice/components/commit"
)

func owned(state pipeline.Standing) pipeline.LaneStatus {
	return pipeline.LaneStatus{Name: "a", Owned: true, Rest: state}
}

func TestABoardChangesOnlyWithNews(t *testing.T) {
	id, known := laneID{"p", "a"}, func(string) bool { return true }
	says := func(replica string) posting {
		return posting{id: reportOf(owned(pipeline.Standing{State: pipeline.Running}), replica)}
	}
	var value []byte
	post := func(now, before posting, replica string) (owner string, written bool) {
		old := value
		var err error
		value, err = now.amend(old, before, replica, known)
		require.NoError(t, err)
		return decodeBoard(value).Pipelines["p"].Lanes["a"].Owner, !bytes.Equal(old, value)
	}
	for i, step := range []struct {
		now, before    posting
		replica, owner string
		written        bool
	}{
		{posting{}, nil, "one", "", false},
		{says("one"), nil, "one", "one", true},
		{says("one"), says("one"), "one", "one", false},
		{says("two"), nil, "two", "two", true},
		{says("one"), says("one"), "one", "two", false}, // it has yet to learn that it lost the lane
		{posting{}, says("one"), "one", "two", false},
		{says("one"), nil, "one", "one", true}, // a late write
		{posting{}, says("one"), "one", "", true},
		{says("two"), says("two"), "two", "two", true}, // the owner mends the board
	} {
		owner, written := post(step.now, step.before, step.replica)
		require.Equal(t, []any{step.owner, step.written}, []any{owner, written}, "step %d", i)
	}
}

func TestABoardOfFailingLanesFitsAValue(t *testing.T) {
	all, failure := posting{}, strings.Repeat("é", 5000)
	// Twice a board's share of 200 pipelines with 16 lanes.
	for i := range 2 * 200 * 16 / boards {
		lane := owned(pipeline.Standing{State: pipeline.Stopped, Error: failure})
		lane.LastError = failure
		all[laneID{fmt.Sprint(i / 16), fmt.Sprint(i)}] = reportOf(lane, "host:8083").shortened()
	}
	value, err := all.amend(nil, nil, "host:8083", func(string) bool { return true })
	require.NoError(t, err)
	require.Less(t, len(value), commit.MaxValueBytes)
}

type divisibleLane struct {
	pipeline.Lane
	pipeline.Divisible
}

func TestStatusFlattensAnotherReplicasLane(t *testing.T) {
	now, bad := time.Now(), &pipeline.BadRecord{Partition: "t-2", Offset: 3}
	theirs := owned(pipeline.Standing{State: pipeline.Running})
	theirs.Records, theirs.Held = 9, map[string]pipeline.Standing{
		"t-2": {State: pipeline.Stopped, Error: "bad", BadRecord: bad}, "elsewhere-0": {State: pipeline.Paused},
	}
	found := findings{others: map[string]laneReport{"a": reportOf(theirs, "two")}, lanes: map[string]laneFacts{
		"a": {
			lane: divisibleLane{}, oldest: map[string]oldest{"t-2": {3, now.Add(-time.Hour), now}},
			positions: answer{record.Offsets{"t-1": 8, "t-2": 3, "t-10": 1}, now}, ends: answer{record.Offsets{"t-1": 7, "t-2": 7, "t-10": 2}, now},
		},
		"empty": {lane: divisibleLane{}, ends: answer{record.Offsets{}, now}},
	}}
	local := pipeline.Status{Lanes: []pipeline.LaneStatus{{Name: "a", Rest: pipeline.Standing{State: pipeline.Standby}}}}
	var p Pipeline
	p.fill(local, pipeline.Controls{PausedPartitions: []string{"t-10"}}, found, "one")

	var rows []string
	for _, row := range p.Partitions {
		rows = append(rows, fmt.Sprint(row.Name, " ", row.State, " ", row.Owner, " ", *row.Lag))
	}
	require.Equal(t, []string{"t-1 running two 0", "t-2 stopped two 4", "t-10 paused two 1"}, rows)
	require.Equal(t, []any{pipeline.Stopped, int64(5), int64(9)}, []any{p.State, *p.Lag, p.Records})
	require.GreaterOrEqual(t, *p.Partitions[1].OldestWaitingSeconds, 3600.0)
	picked, err := pickBadRecord(p, Selection{})
	require.NoError(t, err)
	require.Equal(t, *bad, picked)
	_, err = pickBadRecord(p, Selection{Partition: "t-1"})
	require.ErrorIs(t, err, ErrConflict)
}

func TestATailThatNobodyReadsDropsAndCounts(t *testing.T) {
	wanted, other := &record.Origin{Partition: "a"}, &record.Origin{Partition: "b"}
	tap, value := newTap(Selection{Partition: "a"}), bytes.Repeat([]byte("€"), tailBytes)
	for range 3 * tailRate {
		tap.Took("", []record.Record{{Origin: wanted, Value: value}, {Origin: other}})
	}
	require.Len(t, tap.records, tailRate)
	require.EqualValues(t, 2*tailRate, tap.dropped.Load())
	shown := (<-tap.records).Value
	require.Equal(t, len(value), shown.CutFrom)
	require.Equal(t, strings.Repeat("€", tailBytes/3), *shown.Text)
}

func TestDataKeepsNullEmptyAndBinaryApart(t *testing.T) {
	for _, b := range [][]byte{nil, {}, {0xff, 0xfe, 0}, []byte("é")} {
		require.Equal(t, b, NewData(b).Bytes())
	}
}

func TestALetterGivesItsRecordBack(t *testing.T) {
	header := func(key, value string) record.Header { return record.Header{Key: []byte(key), Value: []byte(value)} }
	original := record.Record{
		Origin: &record.Origin{Name: "clicks", Partition: "clicks-2", Index: 2, URI: "/s/clicks-2", EventType: "click"},
		Offset: 7, Stamp: []byte("a-b"), Time: 1234567, Key: []byte{}, ContentType: []byte("text/plain"), Attributes: []record.Header{header("id", "1")},
		Headers: []record.Header{
			header("ce_x", "a"), header("original_Content-Type", "b"), header("original_x", "c"), {Key: []byte("null")},
			header("sluice-error", "an earlier letter's"), header(truncatedHeader, "9"),
		},
	}
	reopen := func(fault error, pipelineName string) (l letter, ok bool) {
		bad, effects := original, pipeline.NewEffects(0)
		bad.Fault = fault
		_, err := pubsub.NewDeadLetter("p", &config.DeadLetter{Topic: "errors"}, new(pipeline.Topics)).Write(t.Context(), []record.Record{bad}, effects)
		require.NoError(t, err)
		require.NoError(t, commit.EachRecord(effects.Records, func(r *commit.Record) error {
			l, ok = openLetter(&record.Record{Key: r.Key, Value: r.Value, Headers: r.Headers}, &config.Pipeline{Name: pipelineName})
			return nil
		}))
		return l, ok
	}
	l, ok := reopen(errors.New("cause"), "p")
	require.True(t, ok && l.isWhole())
	require.Equal(t, original, l.original)
	_, ok = reopen(errors.New("cause"), "another")
	require.False(t, ok)

	l, _ = reopen(record.Unread(errors.New("cause")), "p")
	require.False(t, l.isWhole())
	l, _ = reopen(incomplete{marks: []record.Header{header(truncatedHeader, "9")}}, "p")
	require.False(t, l.isWhole(), "a cut letter that is put aside again stays marked")
}

func TestOnlyThePipelinesLetterTopicsAreRead(t *testing.T) {
	settings := &config.Pipeline{DeadLetter: &config.DeadLetter{Topic: "$source.errors"}, Source: config.Source{RabbitMQ: &config.RabbitMQ{Streams: []string{"a.b", "c"}}}}
	topics := regexp.MustCompile("^(?:" + letterTopics(settings) + ")$")
	for topic, want := range map[string]bool{"a.b.errors": true, "c.errors": true, "aXb.errors": false, "d.errors": false, "a.b": false} {
		require.Equal(t, want, topics.MatchString(topic), topic)
	}
}

func TestPlaces(t *testing.T) {
	for text, want := range map[string]string{
		" 007 ": "7", "First": "first", "END": "end", "1970-01-01T00:00:01Z": "1000ms", "1970-01-01 01:00:01+01:00": "1000ms", "1970-01-01t00:00:00z": "0ms",
		"": "", "-1": "", "1h": "", "2026-05-01T13:00:00": "", "0001-01-01T00:00:00Z": "", "9223372036854775808": "",
	} {
		if got, err := parsePlace("to", text); want == "" {
			require.ErrorIs(t, err, ErrInvalid, text)
		} else {
			require.Equal(t, want, got.String())
		}
	}
}

func FuzzPlace(f *testing.F) {
	f.Add("2026-05-01T13:00:00Z")
	f.Add("7")
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := parsePlace("to", text); err == nil {
			require.True(t, got.Offset >= 0 && (got.Time.IsZero() || got.Time.Unix() >= 0))
		}
	})
}

func FuzzLetter(f *testing.F) {
	f.Add("ce_", "7", "2")
	f.Fuzz(func(t *testing.T, name, offset, index string) {
		var r record.Record
		for _, h := range [][2]string{{name, ""}, {errorHeader, ""}, {"sluice-pipeline", "p"}, {"sluice-offset", offset}, {"sluice-index", index}} {
			r.Headers = append(r.Headers, record.Header{Key: []byte(h[0]), Value: []byte(h[1])})
		}
		if l, ok := openLetter(&r, &config.Pipeline{Name: "p"}); ok {
			require.True(t, l.original.Offset >= 0 && l.original.Origin.Index >= 0)
		}
	})
}

func TestOnlyTheSourcesLettersAreTransformedAgain(t *testing.T) {
	saga := &config.Pipeline{Source: config.Source{Kafka: &config.Kafka{Topics: []string{"timers"}}}, Sink: config.Sink{Function: &config.Function{Saga: &config.Saga{}}}}
	for origin, want := range map[record.Origin]bool{
		{Name: "timers", URI: "/kafka/timers/0"}: false, {Name: "app.p.saga", URI: "/kafka/app.p.saga/0"}: true, {Name: "timers", URI: "/sluice/app/p"}: true,
	} {
		require.Equal(t, want, isPastTransforms(saga, &origin), origin)
	}
	bad := errors.New("bad")
	batch, err := bypass{}.Apply(t.Context(), sampleBatch{{Fault: errPastTransforms}, {Fault: bad}})
	require.NoError(t, err)
	require.Equal(t, []record.Record{{}, {Fault: bad}}, batch.Records())
}
