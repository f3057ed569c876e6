package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"path/filepath"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/replica"
	"sluice/test/stack"
)

func init() { addJob("transforms", compareTransforms) }

const (
	transformsRecords = 1_500_000
	transformsGoal    = 3
	transformsKeyTime = "1644439200000"

	transformsPipeline = `---
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: %[2]s}
spec:
  source: {kafka: {component: kafka, topics: [%[1]s]}}
  transforms:
    - keyToField: {field: primaryKey, delimiter: _}
    - rename: {customer: buyer}
    - select: [n, buyer, cents, token, primaryKey]
  sink: {pubsub: {component: kafka, topic: %[2]s}}
  state: {component: offsets}
`
)

// compareTransforms copies a topic of orders through keyToField, rename and select, exactly once.
func compareTransforms(ctx context.Context, a *arena, o options) (_ []row, err error) {
	records := o.scaled(transformsRecords)
	source, err := createTopic(ctx, a.Kafka.Brokers(), a.newName())
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, source.remove(ctx)) }()
	if err := fillForTransforms(ctx, source, records); err != nil {
		return nil, err
	}
	java, err := startTransformer(ctx, a)
	if err != nil {
		return nil, err
	}
	defer java.Kill()

	contenders := map[string]contender{"sluice": transformingSluice{a}, "java": java}
	run := func(name string) (result throughput, err error) {
		if err := touchRAMDisk(2 * records * bodyBytes); err != nil {
			return result, err
		}
		err = a.run(ctx, contenders[name], source.name, func(j job, t *topic) error {
			first, last, err := a.watch(ctx, j, t, records)
			if err != nil {
				return err
			}
			result.records, result.elapsed = records, last.at.Sub(first.at)
			result.cpu.add(first.cpu, last.cpu)
			result.peakMemory, err = j.peakMemory()
			return errors.Join(err, checkTransformed(ctx, t, records))
		})
		return result, err
	}
	o.contenders = []string{"java", "sluice"}
	for _, name := range o.contenders {
		result, err := run(name)
		if err != nil {
			return nil, fmt.Errorf("warming up %s: %w", name, err)
		}
		log.Printf("warm-up, %s: %s", name, result)
	}
	runs, err := alternate(o, run)
	if err != nil {
		return nil, err
	}
	ours, theirs := median(runs["sluice"], throughput.rate), median(runs["java"], throughput.rate)
	return []row{{
		job: "Copy with keyToField, rename and select", beside: "Connect's JsonConverter and ReplaceField in a tuned transactional Java loop",
		ours: fmt.Sprintf("%.0f records/s", ours), theirs: fmt.Sprintf("%.0f records/s", theirs),
		result: fmt.Sprintf("%.1fx", ours/theirs), goal: fmt.Sprint(transformsGoal, "x"), met: ours >= transformsGoal*theirs,
	}}, nil
}

func transformsKey(n int) []byte {
	return fmt.Appendf(nil, `{"id":%d,"timestamp":%s}`, n, transformsKeyTime)
}

// fillForTransforms deals the orders to the partitions in turn.
func fillForTransforms(ctx context.Context, t *topic, records int) error {
	producer, err := kgo.NewClient(kgo.SeedBrokers(t.brokers), kgo.DefaultProduceTopic(t.name),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return err
	}
	defer producer.Close()
	for sent := 0; sent < records; {
		var chunk []*kgo.Record
		for ; sent < records && len(chunk) < 10_000; sent++ {
			chunk = append(chunk, &kgo.Record{Partition: int32(sent % partitions), Key: transformsKey(sent), Value: appendBody(nil, sent)})
		}
		if err := producer.ProduceSync(ctx, chunk...).FirstErr(); err != nil {
			return err
		}
	}
	return nil
}

// checkTransformed requires each order once, in its partition and its place, and nothing after the last.
func checkTransformed(ctx context.Context, t *topic, records int) error {
	end, err := t.size(ctx, written)
	if err != nil {
		return err
	}
	consumer, err := kgo.NewClient(kgo.SeedBrokers(t.brokers), kgo.ConsumeTopics(t.name),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer consumer.Close()
	var next, seen [partitions]int64
	count := 0
	for position := int64(0); position < end; {
		wait, cancel := context.WithTimeout(ctx, patience)
		fetches := consumer.PollFetches(wait)
		cancel()
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("after %d of %d orders: %w", count, records, err)
		}
		for r := range fetches.RecordsAll() {
			position += r.Offset + 1 - next[r.Partition]
			if next[r.Partition] = r.Offset + 1; r.Attrs.IsControl() {
				continue
			}
			n := int(seen[r.Partition])*partitions + int(r.Partition)
			if !isTransformed(r, n) {
				return fmt.Errorf("partition %d, offset %d is not order %d, transformed: %s %s", r.Partition, r.Offset, n, r.Key, r.Value)
			}
			if err := checkTerms(r); err != nil {
				return err
			}
			seen[r.Partition]++
			count++
		}
	}
	if count != records {
		return fmt.Errorf("%d orders arrived, not %d", count, records)
	}
	return nil
}

// isTransformed takes the fields in any order, since Connect keeps none.
func isTransformed(r *kgo.Record, n int) bool {
	had := bytes.Split(bytes.Trim(appendBody(nil, n), "{}"), []byte(","))
	buyer := bytes.Replace(had[1], []byte("customer"), []byte("buyer"), 1)
	size := len("{")
	for _, field := range [][]byte{had[0], buyer, had[3], had[5], fmt.Appendf(nil, `"primaryKey":"%d_%s"`, n, transformsKeyTime)} {
		if size += len(field) + 1; !bytes.Contains(r.Value, field) {
			return false
		}
	}
	return len(r.Value) == size && bytes.Equal(r.Key, transformsKey(n))
}

// transformingSluice runs embedded on its default settings, in a new process for each job.
type transformingSluice struct{ *arena }

func (s transformingSluice) start(ctx context.Context, from, to string) (job, error) {
	resources, err := replica.WriteResources(s.dir,
		replica.Components(replica.Embedded, s.Kafka.Brokers(), "sluice-state", s.dir)+fmt.Sprintf(transformsPipeline, from, to))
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

// transformer is the JVM of transforms/Transformer.java.
type transformer struct{ worker }

func startTransformer(ctx context.Context, a *arena) (*transformer, error) {
	root, err := stack.Root()
	if err != nil {
		return nil, err
	}
	classPath, err := stack.ClassPath(ctx, "connect", "test/bench/connect/pom.xml")
	if err != nil {
		return nil, err
	}
	port := strconv.Itoa(stack.FreePort())
	t := &transformer{worker{url: "http://" + net.JoinHostPort("127.0.0.1", port)}}
	t.Process, err = stack.StartProcess(stack.Command{
		Path: "java",
		Args: []string{
			"-Xms1G", "-Xmx2G", "-XX:+UseParallelGC", "-cp", classPath, filepath.Join(root, "test", "bench", "transforms", "Transformer.java"),
			a.Kafka.Brokers(), port, strconv.Itoa(partitions),
		},
		LogFile: filepath.Join(a.dir, "transformer.log"),
	})
	return t, err
}

func (t *transformer) start(ctx context.Context, from, to string) (job, error) {
	stop := func(ctx context.Context) error { return t.call(ctx, http.MethodPost, "/stop", nil) }
	return job{processes: []*stack.Process{t.Process}, stop: stop}, t.call(ctx, http.MethodPost, "/start/"+from+"/"+to, nil)
}
