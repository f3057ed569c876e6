package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const partitions = 6

// isolation is Kafka's isolation level.
type isolation int8

const (
	written isolation = iota
	committed
)

// topic is the destination of one job.
type topic struct {
	name, brokers string
	partitions    int32
	client        *kgo.Client
}

func createTopic(ctx context.Context, brokers, name string) (*topic, error) {
	return createTopicOf(ctx, brokers, name, partitions)
}

func createTopicOf(ctx context.Context, brokers, name string, partitions int32) (*topic, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers), kgo.MetadataMinAge(50*time.Millisecond))
	if err != nil {
		return nil, err
	}
	t := &topic{name: name, brokers: brokers, partitions: partitions, client: client}
	_, err = kadm.NewClient(client).CreateTopic(ctx, partitions, 1, nil, name)
	for err == nil {
		if _, err = t.size(ctx, written); !kerr.IsRetriable(err) {
			break
		}
		err = pause(ctx, 50*time.Millisecond)
	}
	if err != nil {
		client.Close()
		return nil, fmt.Errorf("create topic %s: %w", name, err)
	}
	return t, nil
}

// newDestination makes the topic of one run, with the memory that it will take touched.
func (a *arena) newDestination(ctx context.Context, w workload) (*topic, error) {
	if err := touchRAMDisk(w.topicBytes()); err != nil {
		return nil, err
	}
	return createTopic(ctx, a.Kafka.Brokers(), a.newName())
}

func (t *topic) remove(ctx context.Context) error {
	defer t.client.Close()
	_, err := kadm.NewClient(t.client).DeleteTopic(ctx, t.name)
	return errors.Join(err, awaitDeletion(ctx))
}

// size adds up the end offsets, which count commit markers as well as records. It takes one small request.
func (t *topic) size(ctx context.Context, level isolation) (total int64, err error) {
	const latest = -1
	wanted := kmsg.ListOffsetsRequestTopic{Topic: t.name}
	for n := range t.partitions {
		partition := kmsg.NewListOffsetsRequestTopicPartition()
		partition.Partition, partition.Timestamp = n, latest
		wanted.Partitions = append(wanted.Partitions, partition)
	}
	req := kmsg.NewPtrListOffsetsRequest()
	req.IsolationLevel, req.Topics = int8(level), []kmsg.ListOffsetsRequestTopic{wanted}
	resp, err := req.RequestWith(ctx, t.client.SeedBrokers()[0])
	if err != nil {
		return 0, err
	}
	for _, partition := range resp.Topics[0].Partitions {
		if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
			return 0, err
		}
		total += partition.Offset
	}
	return total, nil
}

// audit reads the topic as a read-committed consumer, until it has had all records and reached the end.
// It calls arrived for each record, with the time of its fetch.
func (t *topic) audit(ctx context.Context, w workload, arrived func(n int, at time.Time)) error {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(t.brokers), kgo.ConsumeTopics(t.name),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer consumer.Close()
	audit := w.newAudit()
	var next [partitions]int64
	for position := int64(0); ; {
		wait, cancel := context.WithTimeout(ctx, patience)
		fetches := consumer.PollFetches(wait)
		now := time.Now()
		cancel()
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("%d of %d records are missing: %w", audit.missing, w.records, err)
		}
		for r := range fetches.RecordsAll() {
			position += r.Offset + 1 - next[r.Partition]
			next[r.Partition] = r.Offset + 1
			if r.Attrs.IsControl() {
				continue
			}
			n, err := audit.enter(r)
			if err = errors.Join(err, w.checkTerms(r)); err != nil {
				return fmt.Errorf("partition %d, offset %d: %w", r.Partition, r.Offset, err)
			}
			arrived(n, now)
		}
		if audit.missing == 0 {
			if end, err := t.size(ctx, written); err != nil || position >= end {
				return err
			}
		}
	}
}
