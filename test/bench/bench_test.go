package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestBodiesAreJSONOfOneSizeThatCompressesPoorly(t *testing.T) {
	var all []byte
	for n := 0; n < 4_000_000; n += 3_999 {
		body := appendBody(nil, n)
		require.Len(t, body, bodyBytes)
		require.True(t, json.Valid(body), "%s", body)
		all = append(all, body...)
	}
	encoder, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	assert.Greater(t, len(encoder.EncodeAll(all, nil)), len(all)*2/5)
}

func eventOf(n int) *kgo.Record {
	return &kgo.Record{Key: appendKey(nil, n), Value: fmt.Appendf(nil, `{"specversion":"1.0","data":%s}`, appendBody(nil, n))}
}

func TestAuditRefusesEachKindOfDamage(t *testing.T) {
	changed, rekeyed := eventOf(2), eventOf(2)
	changed.Value[len(changed.Value)-5] = '!'
	rekeyed.Key = nil
	for _, c := range []struct {
		record *kgo.Record
		want   string
	}{
		{eventOf(1), "came twice"},
		{eventOf(0), "came after"},
		{changed, "was changed"},
		{rekeyed, "no record was sent"},
		{eventOf(3), "no record was sent"},
		{&kgo.Record{Key: appendKey(nil, 2), Value: appendBody(nil, 2)}, "was changed"},
	} {
		a := newAudit(3)
		_, err := a.enter(eventOf(1))
		require.NoError(t, err)
		_, err = a.enter(c.record)
		assert.ErrorContains(t, err, c.want)
		assert.Equal(t, 2, a.missing)
	}
}

func TestAuditReadsTextAndBinaryData(t *testing.T) {
	w := withContent("", 2, pooled(textType, 1000, prose))
	event := func(n int, member string, data any) *kgo.Record {
		quoted, err := json.Marshal(data)
		require.NoError(t, err)
		return &kgo.Record{Key: appendKey(nil, n), Value: fmt.Appendf(nil, `{"specversion":"1.0",%q:%s}`, member, quoted)}
	}
	a := w.newAudit()
	_, err := a.enter(event(0, "data", string(w.content.append(nil, 0))))
	require.NoError(t, err)
	_, err = a.enter(event(1, "data_base64", w.content.append(nil, 0)))
	require.ErrorContains(t, err, "was changed")
	_, err = a.enter(event(1, "data_base64", w.content.append(nil, 1)))
	require.NoError(t, err)
}

func TestGoalsAreJudgedOnMediansAndTheHighestPeak(t *testing.T) {
	run := func(records int, megabytes int64) throughput {
		return throughput{records: records, elapsed: time.Second, peakMemory: megabytes * 1e6}
	}
	r := rateRow("", []throughput{run(290, 100), run(2000, 401), run(280, 100)}, "", []throughput{run(900, 1), run(100, 1), run(10, 1)}, 3)
	assert.Equal(t, row{ours: "290/s", theirs: "100/s", result: "2.90x", goal: "3x", megabytes: 401}, r)
}

func TestSavingReplacesOnlyThePartsThatRan(t *testing.T) {
	old, fresh := table{}, table{}
	old.add("latency", 3, row{job: "old latency"})
	old.add("stock", 3, row{job: "old stock", goal: "$1"})
	fresh.add("latency", 3, row{job: "new latency", goal: "1x", met: true})
	page := fresh.merged(old.merged("before\n<!-- table -->\n<!-- end -->\nafter\n<!-- sizing -->\n<!-- end -->"))
	assert.Contains(t, page, "---|\n| latency | new latency |  |  |  |  |  |  | 1x | yes | 3 |\n| stock | old stock |  |  |  |  |  |  | $1 | **no** | 3 |\n<!-- end -->\nafter")
	assert.True(t, strings.HasPrefix(page, "before\n"))
}
