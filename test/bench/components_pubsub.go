package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"

	dapr "github.com/dapr/go-sdk/client"
	"github.com/dapr/go-sdk/service/common"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	appBulkCallers = 8
	appBulkSize    = 100
	appDeliveries  = 5000
)

func partitionKey(n int) map[string]string {
	return map[string]string{"partitionKey": string(appendKey(nil, n))}
}

func publishSingly(ctx context.Context, app *daprApp) (int, func() error, error) {
	calls, err := callTogether(appCallers, app.run, func(int) error {
		n := app.nextOrder()
		return app.client.PublishEvent(ctx, "kafka", app.published.name, appendBody(nil, n),
			dapr.PublishEventWithContentType("application/json"), dapr.PublishEventWithMetadata(partitionKey(n)))
	})
	return calls, nil, err
}

func publishInBulk(ctx context.Context, app *daprApp) (int, func() error, error) {
	calls, err := callTogether(appBulkCallers, app.run, func(int) error {
		events := make([]any, appBulkSize)
		for i := range events {
			n := app.nextOrder()
			events[i] = dapr.PublishEventsEvent{EntryID: strconv.Itoa(i), Data: appendBody(nil, n), ContentType: "application/json", Metadata: partitionKey(n)}
		}
		return app.client.PublishEvents(ctx, "kafka", app.published.name, events).Error
	})
	return calls * appBulkSize, nil, err
}

// orderIn finds an order by its number and its random token, since daprd sorts the members of JSON data.
func orderIn(text []byte) (int, error) {
	const tokenName = `"token":`
	_, digits, _ := bytes.Cut(text, []byte(`"n":`))
	digits, _, _ = bytes.Cut(digits, []byte(","))
	n, err := strconv.Atoi(string(digits))
	_, token, _ := bytes.Cut(appendBody(nil, n), []byte(tokenName))
	if err != nil || n < 0 || !bytes.Contains(text, token[:len(token)-1]) {
		return 0, fmt.Errorf("not an order that was sent: %s", text)
	}
	return n, nil
}

// auditPublished checks that the topic holds each order once, under its key.
func (app *daprApp) auditPublished(ctx context.Context) error {
	seen := make([]bool, app.orders.Load())
	if size, err := app.published.size(ctx, written); err != nil || size != int64(len(seen)) {
		return errors.Join(err, fmt.Errorf("the topic has %d records for %d orders", size, len(seen)))
	}
	consumer, err := kgo.NewClient(kgo.SeedBrokers(app.published.brokers), kgo.ConsumeTopics(app.published.name))
	if err != nil {
		return err
	}
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for missing := len(seen); missing > 0; {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("%d of %d orders are missing: %w", missing, len(seen), err)
		}
		for r := range fetches.RecordsAll() {
			n, err := orderIn(r.Value)
			if err != nil || n >= len(seen) || seen[n] || !bytes.Equal(r.Key, appendKey(nil, n)) {
				return fmt.Errorf("a record is changed or repeated: key %s, value %s", r.Key, r.Value)
			}
			seen[n] = true
			missing--
		}
	}
	return nil
}

// deliveries is the app's handler. Order n is in partition n modulo their number.
type deliveries struct {
	results chan error
	sent    int
	counts  [partitions]atomic.Int64
}

func (d *deliveries) take(_ context.Context, e *common.TopicEvent) (retry bool, _ error) {
	n, err := orderIn(e.RawData)
	if err == nil && d.counts[n%partitions].Add(1) != int64(n/partitions+1) {
		err = fmt.Errorf("order %d came twice or out of turn", n)
	}
	d.results <- err
	return false, nil
}

// receive includes the time to write the events, in one burst.
func receive(events int) appTask {
	return func(ctx context.Context, app *daprApp) (int, func() error, error) {
		d, t := &app.deliveries, app.subscribed
		producer, err := kgo.NewClient(kgo.SeedBrokers(t.brokers), kgo.DefaultProduceTopic(t.name), kgo.RecordPartitioner(kgo.ManualPartitioner()))
		if err != nil {
			return 0, nil, err
		}
		defer producer.Close()
		records := make([]*kgo.Record, events)
		for i := range records {
			records[i] = &kgo.Record{Partition: int32(d.sent % partitions), Key: appendKey(nil, d.sent), Value: functionEvent(strconv.Itoa(d.sent), d.sent)}
			d.sent++
		}
		err = producer.ProduceSync(ctx, records...).FirstErr()
		for got := 0; got < events && err == nil; got++ {
			select {
			case err = <-d.results:
			case <-ctx.Done():
				err = fmt.Errorf("%d of %d events came: %w", got, events, ctx.Err())
			}
		}
		return events, nil, err
	}
}
