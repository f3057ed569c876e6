package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/replica"
	"sluice/test/stack"
)

func init() { addJob("function", compareFunctions) }

const (
	functionCalls = 60_000
	// functionParallelism is sluice's default.
	functionParallelism = 32
	// A Dapr subscription is measured over fewer calls, which take it as long.
	functionDaprShare = 6

	slowFunctionCalls       = 8000
	slowFunctionKeys        = 1000
	slowFunctionParallelism = 200
	slowFunctionTime        = 50 * time.Millisecond

	functionPipeline = `---
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: %s}
spec:
  source: {kafka: {component: kafka, topics: [%s]}}
  sink: {function: {url: %q, parallelism: %d}}
  state: {component: offsets}
`
	functionSubscription = `---
apiVersion: dapr.io/v2alpha1
kind: Subscription
metadata: {name: orders}
spec: {pubsubname: kafka, topic: %s, routes: {default: /}}
`
)

func compareFunctions(ctx context.Context, a *arena, o options) ([]row, error) {
	rows, err := compareQuickFunction(ctx, a, o)
	if err != nil {
		return nil, err
	}
	slow, err := measureSlowFunction(ctx, a, o)
	if err != nil {
		return rows, err
	}
	return append(rows, slow), nil
}

func compareQuickFunction(ctx context.Context, a *arena, o options) (_ []row, err error) {
	calls := o.scaled(functionCalls)
	source, err := a.fillForFunction(ctx, calls, calls, partitions)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, source.remove(ctx)) }()
	root, err := stack.Root()
	if err != nil {
		return nil, err
	}
	client := filepath.Join(a.dir, "functionclient")
	if err := stack.Run(ctx, stack.Command{Path: "go", Args: []string{"build", "-o", client, "./test/bench/functionclient"}, Dir: root}); err != nil {
		return nil, err
	}
	run := func(name string) (throughput, error) {
		switch name {
		case "net/http":
			return a.timeCalls(ctx, newCallee(calls, 0, 0), func(c *callee) (job, error) { return a.startFunctionClient(client, c) })
		case "dapr":
			return a.timeCalls(ctx, newCallee(max(calls/functionDaprShare, 2), 0, 0), func(c *callee) (job, error) { return a.startSubscription(ctx, source, c) })
		}
		return a.timeCalls(ctx, newCallee(calls, calls, 0), func(c *callee) (job, error) { return a.startCalling(ctx, source, c, functionParallelism) })
	}
	if _, err := run("sluice"); err != nil {
		return nil, fmt.Errorf("warming up: %w", err)
	}
	o.contenders = []string{"net/http", "dapr", "sluice"}
	runs, err := alternate(o, run)
	if err != nil {
		return nil, err
	}
	return []row{
		rateRow("A function that answers at once", runs["sluice"], "Go's HTTP client, posting from memory", runs["net/http"], 0.8),
		rateRow("The same function", runs["sluice"], "A Dapr subscription on pubsub.kafka", runs["dapr"], 2),
	}, nil
}

func measureSlowFunction(ctx context.Context, a *arena, o options) (_ row, err error) {
	calls := max(o.scaled(slowFunctionCalls), 2*slowFunctionKeys)
	source, err := a.fillForFunction(ctx, calls, slowFunctionKeys, 1)
	if err != nil {
		return row{}, err
	}
	defer func() { err = errors.Join(err, source.remove(ctx)) }()
	o.contenders = []string{"sluice"}
	runs, err := alternate(o, func(string) (throughput, error) {
		return a.timeCalls(ctx, newCallee(calls, slowFunctionKeys, slowFunctionTime), func(c *callee) (job, error) {
			return a.startCalling(ctx, source, c, slowFunctionParallelism)
		})
	})
	if err != nil {
		return row{}, err
	}
	ideal := []throughput{{records: slowFunctionParallelism, elapsed: slowFunctionTime}}
	return rateRow("A 50 ms function, one partition, 1,000 keys in order, parallelism 200", runs["sluice"], "The ideal", ideal, 0.9), nil
}

// functionEvent is an order as a structured CloudEvent. Its id is the order's number.
func functionEvent(id string, n int) []byte {
	opening := `{"specversion":"1.0","id":"` + id + `","source":"/bench","type":"order","datacontenttype":"application/json","data":`
	return append(appendBody([]byte(opening), n), '}')
}

// fillForFunction deals events to keys in turn, and keys to the first few partitions.
func (a *arena) fillForFunction(ctx context.Context, events, keys, used int) (*topic, error) {
	t, err := createTopic(ctx, a.Kafka.Brokers(), a.newName())
	if err != nil {
		return nil, err
	}
	producer, err := kgo.NewClient(kgo.SeedBrokers(t.brokers), kgo.DefaultProduceTopic(t.name),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return nil, err
	}
	defer producer.Close()
	records, headers := make([]*kgo.Record, events), []kgo.RecordHeader{{Key: "content-type", Value: []byte("application/cloudevents+json")}}
	for n := range records {
		records[n] = &kgo.Record{Partition: int32(n % keys % used), Key: appendKey(nil, n%keys), Value: functionEvent(strconv.Itoa(n), n), Headers: headers}
	}
	return t, producer.ProduceSync(ctx, records...).FirstErr()
}

func (a *arena) startCalling(ctx context.Context, source *topic, c *callee, parallelism int) (job, error) {
	return a.startSluice(ctx, replica.Embedded, fmt.Sprintf(functionPipeline, a.newName(), source.name, c.URL, parallelism))
}

// startSubscription has daprd deliver the topic.
func (a *arena) startSubscription(ctx context.Context, source *topic, c *callee) (job, error) {
	resources := replica.KafkaComponent("kafka", "pubsub.kafka", source.brokers, "name: initialOffset, value: oldest", "name: consumerGroup, value: "+a.newName()) +
		fmt.Sprintf(functionSubscription, source.name)
	port := c.URL[strings.LastIndexByte(c.URL, ':')+1:]
	return a.startDaprd(ctx, replica.Stock, resources, "--app-port", port)
}

func (a *arena) startFunctionClient(path string, c *callee) (job, error) {
	process, err := stack.StartProcess(stack.Command{
		Path: path, Args: []string{c.URL, strconv.Itoa(functionParallelism), string(functionEvent("#", 0))}, LogFile: filepath.Join(a.dir, "functionclient.log"),
	})
	return job{processes: []*stack.Process{process}, stop: func(context.Context) error {
		process.Kill()
		return nil
	}}, err
}
