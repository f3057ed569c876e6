package kafkatest

import (
	"context"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/stack"
)

// Produce writes records to the partitions that they name.
func (c *Cluster) Produce(topic string, records ...*kgo.Record) {
	c.t.Helper()
	// A new client knows the partitions that were added a moment ago.
	producer := c.Client(kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer producer.Close()
	require.NoError(c.t, producer.ProduceSync(c.t.Context(), records...).FirstErr())
}

// Read gives all that is committed to a topic, once it exists and has at least count records.
func (c *Cluster) Read(topic string, count int) (records []*kgo.Record) {
	c.t.Helper()
	next := map[int32]int64{}
	c.follow(topic, func(r *kgo.Record) {
		if next[r.Partition] = r.Offset + 1; !r.Attrs.IsControl() {
			records = append(records, r)
		}
	}, func() bool { return len(records) >= count && c.endsAt(topic, next) })
	return records
}

// ReadExactly is Read, and fails if there are more.
func (c *Cluster) ReadExactly(topic string, count int) []*kgo.Record {
	c.t.Helper()
	records := c.Read(topic, count)
	require.Len(c.t, records, count, topic)
	return records
}

// ReadUntil shows the committed records to enough until it says so. Unlike Read, it outwaits no open transaction.
func (c *Cluster) ReadUntil(topic string, enough func(*kgo.Record) bool) {
	c.t.Helper()
	done := false
	c.follow(topic, func(r *kgo.Record) { done = done || !r.Attrs.IsControl() && enough(r) }, func() bool { return done })
}

func (c *Cluster) follow(topic string, see func(*kgo.Record), done func() bool) {
	c.t.Helper()
	consumer := c.Client(kgo.ConsumeTopics(topic), kgo.KeepControlRecords(), kgo.MetadataMaxAge(10*stack.Tick))
	defer consumer.Close()
	seen := 0
	for began := time.Now(); !done(); {
		ctx, cancel := context.WithTimeout(c.t.Context(), 4*stack.Tick)
		fetches := consumer.PollFetches(ctx)
		cancel()
		fetches.EachRecord(see)
		seen += fetches.NumRecords()
		require.Less(c.t, time.Since(began), stack.Patience, "topic %s gave %d records and markers, and then: %v", topic, seen, fetches.Err())
	}
}

func (c *Cluster) endsAt(topic string, next map[int32]int64) bool {
	ends, err := c.Admin.ListEndOffsets(c.t.Context(), topic)
	reached := err == nil && ends.Error() == nil
	ends.Each(func(end kadm.ListedOffset) { reached = reached && next[end.Partition] >= end.Offset })
	return reached
}

// Values gives those of the records, as text.
func Values(records []*kgo.Record) (values []string) {
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	return values
}

// Headers gives those of a record. Of a repeated one it gives the last.
func Headers(r *kgo.Record) map[string]string {
	headers := map[string]string{}
	for _, h := range r.Headers {
		headers[h.Key] = string(h.Value)
	}
	return headers
}
