package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/replica"
)

func init() {
	addJob("copy", compareCopying)
	addJob("partitions", comparePartitionCounts)
}

const (
	copyGoal = 2
	// copyBytes is the size of a job's values together.
	copyBytes = 600_000_000

	copyManyPartitions = 1000
	copyManyGoal       = 0.5
	copyManyMegabytes  = 400

	copyPipeline = `---
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: %[2]s}
spec:
  source: {kafka: {component: kafka, topics: [%[1]s]}}
  sink: {pubsub: {component: kafka, topic: %[2]s}}
  state: {component: offsets}
`
)

// copyInput is a topic whose records were dealt to its partitions in turn.
type copyInput struct {
	*topic
	records, valueBytes int
	written             time.Time
}

// copyRun is one contender on one input.
type copyRun struct {
	contender
	*copyInput
}

func compareCopying(ctx context.Context, a *arena, o options) (rows []row, err error) {
	mirror, err := startMirrorMaker(ctx, a)
	if err != nil {
		return nil, err
	}
	defer mirror.Kill()
	o.contenders = []string{"MirrorMaker", "sluice"}
	for _, valueBytes := range []int{bodyBytes, 10_000} {
		in, err := fillForCopying(ctx, a, o, valueBytes, partitions)
		if err != nil {
			return rows, err
		}
		runs, err := alternateCopying(ctx, a, o, map[string]copyRun{"MirrorMaker": {mirror, in}, "sluice": {copyingSluice{a}, in}})
		if err = errors.Join(err, in.remove(ctx)); err != nil {
			return rows, err
		}
		ours, theirs := median(runs["sluice"], throughput.rate), median(runs["MirrorMaker"], throughput.rate)
		rows = append(rows, row{
			job: fmt.Sprintf("Copy %d B records, exactly once", valueBytes), beside: "MirrorMaker 2, tuned",
			ours: describeCopying(runs["sluice"]), theirs: describeCopying(runs["MirrorMaker"]),
			result: fmt.Sprintf("%.1fx", ours/theirs), goal: fmt.Sprint(copyGoal, "x"), met: ours >= copyGoal*theirs,
		})
	}
	return rows, nil
}

func comparePartitionCounts(ctx context.Context, a *arena, o options) (_ []row, err error) {
	o.contenders = []string{"few", "many"}
	contenders := map[string]copyRun{}
	for name, count := range map[string]int32{"few": partitions, "many": copyManyPartitions} {
		in, failure := fillForCopying(ctx, a, o, bodyBytes, count)
		if failure != nil {
			return nil, failure
		}
		contenders[name] = copyRun{copyingSluice{a}, in}
	}
	runs, err := alternateCopying(ctx, a, o, contenders)
	if err = errors.Join(err, contenders["few"].remove(ctx), contenders["many"].remove(ctx)); err != nil {
		return nil, err
	}
	share, megabytes := median(runs["many"], throughput.rate)/median(runs["few"], throughput.rate), peakMegabytes(runs["many"])
	return []row{{
		job: fmt.Sprintf("Copy %d partitions", copyManyPartitions), beside: fmt.Sprintf("the same records in %d", partitions),
		ours: describeCopying(runs["many"]), theirs: describeCopying(runs["few"]), result: fmt.Sprintf("%.2fx, %d MB", share, megabytes),
		goal: fmt.Sprintf("%.1fx, under %d MB", copyManyGoal, copyManyMegabytes), met: share >= copyManyGoal && megabytes < copyManyMegabytes,
	}}, nil
}

func describeCopying(runs []throughput) string {
	return fmt.Sprintf("%.0f records/s, %d MB", median(runs, throughput.rate), peakMegabytes(runs))
}

func alternateCopying(ctx context.Context, a *arena, o options, contenders map[string]copyRun) (map[string][]throughput, error) {
	run := func(name string) (throughput, error) { return contenders[name].measure(ctx, a) }
	for _, name := range o.contenders {
		result, err := run(name)
		if err != nil {
			return nil, fmt.Errorf("warming up %s: %w", name, err)
		}
		log.Printf("warm-up, %s: %s", name, result)
	}
	return alternate(o, run)
}

func (c copyRun) measure(ctx context.Context, a *arena) (result throughput, err error) {
	if err := touchRAMDisk(c.records * (c.valueBytes + bodyBytes/2)); err != nil {
		return result, err
	}
	// MirrorMaker names a copy after its source.
	to, err := createTopicOf(ctx, c.brokers, a.newName()+"."+c.name, c.partitions)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, to.remove(ctx)) }()
	j, err := c.start(ctx, c.name, to.name)
	if err != nil {
		return result, err
	}
	first, last, err := a.watch(ctx, j, to, c.records)
	if err == nil {
		result.records, result.elapsed = c.records, last.at.Sub(first.at)
		result.cpu.add(first.cpu, last.cpu)
		result.peakMemory, err = j.peakMemory()
	}
	if err != nil {
		err = j.explain(err)
	}
	// What is checked is what had come when the clock stopped.
	if err = errors.Join(err, j.stop(ctx)); err != nil {
		return result, err
	}
	return result, c.check(ctx, to, last.size)
}

func (in *copyInput) appendValue(to []byte, n int) []byte {
	for part := range in.valueBytes / bodyBytes {
		to = appendBody(to, n+part*in.records)
	}
	return to
}

func fillForCopying(ctx context.Context, a *arena, o options, valueBytes int, partitions int32) (_ *copyInput, err error) {
	in := &copyInput{records: o.scaled(copyBytes / valueBytes), valueBytes: valueBytes, written: time.Now().Truncate(time.Millisecond)}
	if in.topic, err = createTopicOf(ctx, a.Kafka.Brokers(), a.newName(), partitions); err != nil {
		return nil, err
	}
	const chunkBytes = 20_000_000
	producer, err := kgo.NewClient(kgo.SeedBrokers(in.brokers), kgo.DefaultProduceTopic(in.name), kgo.MaxBufferedRecords(chunkBytes),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return nil, err
	}
	defer producer.Close()
	for n := 0; n < in.records && err == nil; {
		var chunk []*kgo.Record
		for ; n < in.records && len(chunk)*valueBytes < chunkBytes; n++ {
			chunk = append(chunk, &kgo.Record{
				Partition: int32(n) % partitions, Key: appendKey(nil, n), Value: in.appendValue(make([]byte, 0, valueBytes), n), Timestamp: in.written,
				Headers: []kgo.RecordHeader{{Key: "n", Value: strconv.AppendInt(nil, int64(n), 10)}},
			})
		}
		err = producer.ProduceSync(ctx, chunk...).FirstErr()
	}
	return in, err
}

// check requires, in a copy whose end offsets add up to size, each record once, unchanged and in its place.
func (in *copyInput) check(ctx context.Context, copied *topic, size int64) error {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(in.brokers), kgo.ConsumeTopics(copied.name),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer consumer.Close()
	next, seen, count := make([]int64, in.partitions), make([]int, in.partitions), 0
	var want []byte
	for position := int64(0); position < size; {
		wait, cancel := context.WithTimeout(ctx, patience)
		fetches := consumer.PollFetches(wait)
		cancel()
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("after %d of %d records: %w", count, in.records, err)
		}
		for r := range fetches.RecordsAll() {
			position += r.Offset + 1 - next[r.Partition]
			if next[r.Partition] = r.Offset + 1; r.Attrs.IsControl() {
				continue
			}
			n := seen[r.Partition]*int(in.partitions) + int(r.Partition)
			want = appendKey(in.appendValue(want[:0], n), n)
			if !bytes.Equal(r.Value, want[:in.valueBytes]) || !bytes.Equal(r.Key, want[in.valueBytes:]) || !r.Timestamp.Equal(in.written) ||
				len(r.Headers) != 1 || string(r.Headers[0].Value) != strconv.Itoa(n) {
				return fmt.Errorf("partition %d, offset %d is not record %d: its key is %s", r.Partition, r.Offset, n, r.Key)
			}
			if err := checkTerms(r); err != nil {
				return err
			}
			seen[r.Partition]++
			count++
		}
	}
	if count != in.records {
		return fmt.Errorf("%d records arrived, not %d", count, in.records)
	}
	return nil
}

// copyingSluice runs embedded on its default settings, in a new process for each job.
type copyingSluice struct{ *arena }

func (s copyingSluice) start(ctx context.Context, from, to string) (job, error) {
	resources, err := replica.WriteResources(s.dir,
		replica.Components(replica.Embedded, s.Kafka.Brokers(), "sluice-state", s.dir)+fmt.Sprintf(copyPipeline, from, to))
	if err != nil {
		return job{}, err
	}
	r, err := replica.Start(ctx, replica.Options{Mode: replica.Embedded, Resources: resources})
	if err != nil {
		return job{}, err
	}
	return job{processes: r.Processes(), stop: func(context.Context) error {
		r.Stop()
		return nil
	}}, nil
}
