package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// readTopic gives all committed records, sorted by key.
func readTopic(ctx context.Context, brokers string) (records []*kgo.Record, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers), kgo.ConsumeTopics(name),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, name)
	if err = errors.Join(err, ends.Error()); err != nil {
		return nil, err
	}
	next := map[int32]int64{}
	for partition, end := range ends[name] {
		for next[partition] < end.Offset {
			fetches := client.PollFetches(ctx)
			if err := fetches.Err(); err != nil {
				return nil, err
			}
			for r := range fetches.RecordsAll() {
				next[r.Partition] = r.Offset + 1
				if !r.Attrs.IsControl() {
					records = append(records, r)
				}
			}
		}
	}
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return slices.Compare(a.Key, b.Key) })
	return records, nil
}

// compare fails unless the records are valid CloudEvents of exactly the orders sent, keyed by order id.
func compare(records []*kgo.Record, sent []string) error {
	var got []string
	for _, r := range records {
		var e event.Event
		var order struct{ ID string }
		if err := errors.Join(json.Unmarshal(r.Value, &e), e.Validate(), e.DataAs(&order)); err != nil {
			return fmt.Errorf("%s is not an order's event: %w", r.Value, err)
		}
		if string(r.Key) != order.ID {
			return fmt.Errorf("order %s has the key %q", order.ID, r.Key)
		}
		got = append(got, string(e.Data()))
	}
	if !slices.Equal(got, sent) {
		return fmt.Errorf("sent these orders:\n%s\nbut the topic holds:\n%s", strings.Join(sent, "\n"), strings.Join(got, "\n"))
	}
	return nil
}
