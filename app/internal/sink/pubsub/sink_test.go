package pubsub

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/components/commit"
)

func TestACopyIsOpenedAgainWhenItsSourceGrowsAndNeedsAValidName(t *testing.T) {
	sink := NewSink(&config.PubSub{Topic: "east.$source", Format: "raw", Partition: "source", ToKafka: true, Verbatim: true}, new(pipeline.Topics))
	effects := pipeline.NewEffects(1 << 20)
	n, err := sink.Write(t.Context(), []record.Record{
		{Origin: &record.Origin{Name: "orders", Index: 5, Siblings: 6}},
		{Origin: &record.Origin{Name: "orders", Index: 7, Siblings: 8}},
		{Origin: &record.Origin{Name: strings.Repeat("x", 249), Siblings: 1}},
	}, effects)
	require.Equal(t, 2, n)
	require.ErrorAs(t, err, new(*pipeline.BadRecordError))
	require.Equal(t, []commit.Topic{
		{Name: "east.orders", Create: true, Partitions: 6, MinPartitions: 6},
		{Name: "east.orders", Create: true, Partitions: 8, MinPartitions: 8, Index: 1},
	}, effects.Topics)
}

func TestAContentTypeHeaderFollowsANewFormat(t *testing.T) {
	sink := NewSink(&config.PubSub{Topic: "t", Format: "raw", Verbatim: true, ValueFormat: &config.Format{}}, new(pipeline.Topics))
	effects, kept := pipeline.NewEffects(1<<20), header("ce_id", "7")
	_, err := sink.Write(t.Context(), []record.Record{{
		Origin: &record.Origin{}, ContentType: []byte("application/json"), Headers: []record.Header{header("Content-Type", "application/avro"), kept},
	}}, effects)
	require.NoError(t, err)
	var written []record.Header
	require.NoError(t, commit.EachRecord(effects.Records, func(r *commit.Record) error { written = r.Headers; return nil }))
	require.Equal(t, []record.Header{header("Content-Type", "application/json"), kept}, written)
}
