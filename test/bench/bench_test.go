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
		{rekeyed, "was changed"},
		{eventOf(3), "not the event"},
		{&kgo.Record{Value: appendBody(nil, 2)}, "not the event"},
	} {
		a := newAudit(3)
		_, err := a.enter(eventOf(1))
		require.NoError(t, err)
		_, err = a.enter(c.record)
		assert.ErrorContains(t, err, c.want)
		assert.Equal(t, 2, a.missing)
	}
}

func TestTargetsAreJudgedOnMediansAndTheHighestPeak(t *testing.T) {
	run := func(records int, megabytes int64) throughput {
		return throughput{records: records, elapsed: time.Second, peakMemory: megabytes * 1e6}
	}
	var table strings.Builder
	results{
		throughput: map[string][]throughput{
			connectName:  {run(900, 1), run(100, 1), run(10, 1)},
			sidecarName:  {run(250, 100), run(250, 401), run(250, 100)},
			embeddedName: {run(290, 200), run(2000, 200), run(280, 200)},
		},
		latency: map[string][]latency{connectName: {{p99: time.Second}}, embeddedName: {{p99: time.Second / 4}}},
	}.printTargets(&table)
	assert.Contains(t, table.String(), "| 2.50x (target 2x or more): met | 2.90x (target 3x or more): **missed** |")
	assert.Contains(t, table.String(), "| 401 MB (target 400 MB): **missed** | 200 MB (target 200 MB): met |")
	assert.Contains(t, table.String(), "| not run | 0.25x (target 0.5x or less): met |")
}
