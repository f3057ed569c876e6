package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"sluice/test/replica"
)

// script fills in record n, which is always the same. It may reuse the record's memory.
type script func(r *kgo.Record, n int)

// expectation tells whether a record is what became of record n.
type expectation func(r *kgo.Record, n int) bool

// exactly wants a script's key, value and headers, and its time if it gives one.
func exactly(s script) expectation {
	var want kgo.Record
	return func(r *kgo.Record, n int) bool {
		s(&want, n)
		return bytes.Equal(r.Key, want.Key) && bytes.Equal(r.Value, want.Value) && (want.Timestamp.IsZero() || r.Timestamp.Equal(want.Timestamp)) &&
			slices.EqualFunc(r.Headers, want.Headers, func(a, b kgo.RecordHeader) bool { return a.Key == b.Key && bytes.Equal(a.Value, b.Value) })
	}
}

// dealt is a topic whose records were dealt to its partitions in turn.
type dealt struct {
	*topic
	records, bytes int
}

func (a *arena) deal(ctx context.Context, records int, partitions int32, s script) (*dealt, error) {
	t, err := createTopicOf(ctx, a.Kafka.Brokers(), a.newName(), partitions)
	if err != nil {
		return nil, err
	}
	const chunkBytes, recordOverhead = 20_000_000, 40
	producer, err := kgo.NewClient(kgo.SeedBrokers(t.brokers), kgo.DefaultProduceTopic(t.name), kgo.MaxBufferedRecords(chunkBytes),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return nil, err
	}
	defer producer.Close()
	d := &dealt{topic: t, records: records}
	for n, room := 0, 0; n < records && err == nil; {
		var chunk []*kgo.Record
		for full := d.bytes + chunkBytes; n < records && d.bytes < full; n++ {
			r := &kgo.Record{Partition: int32(n) % partitions, Value: make([]byte, 0, room)}
			s(r, n)
			chunk, room = append(chunk, r), max(room, len(r.Value))
			d.bytes += len(r.Key) + len(r.Value) + recordOverhead
		}
		err = producer.ProduceSync(ctx, chunk...).FirstErr()
	}
	return d, err
}

// check requires, up to end offsets that add up to size, each record once, right and in its place.
func (d *dealt) check(ctx context.Context, size int64, isRight expectation) error {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(d.brokers), kgo.ConsumeTopics(d.name),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer consumer.Close()
	next, seen, count := make([]int64, d.partitions), make([]int, d.partitions), 0
	for position := int64(0); position < size; {
		wait, cancel := context.WithTimeout(ctx, patience)
		fetches := consumer.PollFetches(wait)
		cancel()
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("after %d of %d records: %w", count, d.records, err)
		}
		for r := range fetches.RecordsAll() {
			position += r.Offset + 1 - next[r.Partition]
			if next[r.Partition] = r.Offset + 1; r.Attrs.IsControl() {
				continue
			}
			if n := seen[r.Partition]*int(d.partitions) + int(r.Partition); !isRight(r, n) {
				return fmt.Errorf("partition %d, offset %d is not what record %d should be: %s %.600s %s", r.Partition, r.Offset, n, r.Key, r.Value, r.Headers)
			}
			if err := checkTerms(r); err != nil {
				return err
			}
			seen[r.Partition]++
			count++
		}
	}
	if count != d.records {
		return fmt.Errorf("%d records arrived, not %d", count, d.records)
	}
	return nil
}

// removeAll shares one wait for the broker among the topics. It passes over nil.
func removeAll(ctx context.Context, topics ...*dealt) error {
	var removals errgroup.Group
	for _, d := range topics {
		if d != nil {
			removals.Go(func() error { return d.remove(ctx) })
		}
	}
	return removals.Wait()
}

// copying is one contender's task: to copy a topic, exactly once.
type copying struct {
	contender
	from    *dealt
	isRight expectation
}

// copyOnce leaves the copy, also after an error, for the caller to remove.
func (a *arena) copyOnce(ctx context.Context, c copying) (result throughput, to *dealt, err error) {
	if err := touchRAMDisk(c.from.bytes); err != nil {
		return result, nil, err
	}
	// MirrorMaker names a copy after its source.
	t, err := createTopicOf(ctx, c.from.brokers, a.newName()+"."+c.from.name, c.from.partitions)
	if err != nil {
		return result, nil, err
	}
	to = &dealt{t, c.from.records, c.from.bytes}
	j, err := c.start(ctx, c.from.name, to.name)
	if err != nil {
		return result, to, err
	}
	first, last, err := a.watch(ctx, j, t, to.records)
	if err == nil {
		result, err = j.between(first, last, to.records)
	}
	if err != nil {
		err = j.explain(err)
	}
	// What is checked is what had come when the clock stopped.
	if err = errors.Join(err, j.stop(ctx)); err != nil {
		return result, to, err
	}
	return result, to, to.check(ctx, last.size, c.isRight)
}

// raceCopies warms up the baseline, and with it the broker. sluice starts anew each time, and so has nothing to warm.
func (a *arena) raceCopies(ctx context.Context, o options, own, baseline copying) (ours, theirs []throughput, err error) {
	const ownName, baselineName = "sluice", "baseline"
	tasks := map[string]copying{ownName: own, baselineName: baseline}
	run := func(name string) (throughput, error) {
		result, to, err := a.copyOnce(ctx, tasks[name])
		return result, errors.Join(err, removeAll(ctx, to))
	}
	result, err := run(baselineName)
	if err != nil {
		return nil, nil, fmt.Errorf("warming up: %w", err)
	}
	log.Printf("warm-up: %s", result)
	o.contenders = []string{baselineName, ownName}
	runs, err := alternate(o, run)
	return runs[ownName], runs[baselineName], err
}

// copier is sluice, embedded, between two topics. Its texts are YAML that goes into the Pipeline.
// A transform may route to $to, which stands for the target.
type copier struct {
	*arena
	source, transforms, sink string
}

func (c copier) start(ctx context.Context, from, to string) (job, error) {
	topic, transforms := to, strings.ReplaceAll(c.transforms, "$to", to)
	if transforms != c.transforms {
		topic = "$source"
	}
	return c.startFromKafka(ctx, to, "topics: ["+from+"], "+c.source, transforms, "pubsub: {component: kafka, topic: "+topic+", "+c.sink+"}")
}

func (a *arena) startFromKafka(ctx context.Context, name, source, transforms, sink string) (job, error) {
	return a.startSluice(ctx, replica.Embedded, fmt.Sprintf(`---
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: %s}
spec:
  source: {kafka: {component: kafka, %s}}
  transforms: [%s]
  sink: {%s}
  state: {component: offsets}
`, name, source, transforms, sink))
}
