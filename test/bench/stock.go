package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	runtimev1 "github.com/dapr/dapr/pkg/proto/runtime/v1"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"sluice/test/replica"
)

const (
	stockRecords = 300_000
	stockGoal    = 0.9
	bulkEntries  = 4000
)

func init() { addJob("stock", compareStock) }

// compareStock runs the bridge on Dapr's own components, beside a client that has the same events ready.
func compareStock(ctx context.Context, a *arena, o options) ([]row, error) {
	w := vary("", o.scaled(stockRecords), func(w *workload) { w.atLeastOnce = true })
	stream, err := a.fillAll(ctx, w)
	if err != nil {
		return nil, err
	}
	contenders := map[string]contender{"stock": bridge{sluice{replica.Stock, a}, w}, "bulk publish": bulkPublisher{a, readyEntries(w.records)}}
	o.contenders = []string{"bulk publish", "stock"}
	runs, err := alternate(o, func(name string) (throughput, error) { return a.measure(ctx, contenders[name], stream, w, nil) })
	if err = errors.Join(err, a.deleteStreams(w.streamNames(stream))); err != nil {
		return nil, err
	}
	return []row{rateRow("The bridge, stock sidecar", runs["stock"], "daprd's bulk publish of ready events, in order", runs["bulk publish"], stockGoal)}, nil
}

// readyEntries are as large as sluice's.
func readyEntries(records int) (entries []*runtimev1.BulkPublishRequestEntry) {
	const mediaType = "application/cloudevents+json"
	for n := range records {
		key := string(appendKey(nil, n))
		event := fmt.Appendf(nil, `{"specversion":"1.0","source":"/rabbitmq/%%2F/bench-1","type":"com.rabbitmq.stream.message","id":"%d-19cebab53a1-9f3a41c7",`+
			`"time":%q,"sequence":"%020[1]d","partitionkey":%[3]q,"datacontenttype":"application/json","data":%s}`,
			n, time.Now().UTC().Format("2006-01-02T15:04:05.000Z"), key, appendBody(nil, n))
		entries = append(entries, &runtimev1.BulkPublishRequestEntry{
			EntryId: strconv.Itoa(n % bulkEntries), Event: event, ContentType: mediaType, Metadata: map[string]string{"partitionKey": key, "content-type": mediaType},
		})
	}
	return entries
}

// bulkPublisher makes one call at a time, as order demands, to the sidecar of a sluice that has nothing to do.
type bulkPublisher struct {
	*arena
	entries []*runtimev1.BulkPublishRequestEntry
}

func (b bulkPublisher) start(ctx context.Context, _, topic string) (job, error) {
	j, err := b.startSluice(ctx, replica.Stock, "")
	if err != nil {
		return j, err
	}
	conn, err := grpc.NewClient(j.replica.DaprGRPC, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithWriteBufferSize(1<<20))
	if err = errors.Join(err, j.replica.WaitReady(ctx)); err != nil {
		return j, errors.Join(err, j.stop(ctx))
	}
	var publishing errgroup.Group
	publishing.Go(func() error {
		for entries := range slices.Chunk(b.entries, bulkEntries) {
			request := &runtimev1.BulkPublishRequest{PubsubName: "kafka", Topic: topic, Entries: entries, Metadata: map[string]string{"rawPayload": "true"}}
			if _, err := runtimev1.NewDaprClient(conn).BulkPublishEventAlpha1(ctx, request); err != nil {
				return err
			}
		}
		return nil
	})
	stop := j.stop
	j.stop = func(ctx context.Context) error { return errors.Join(publishing.Wait(), conn.Close(), stop(ctx)) }
	return j, nil
}
