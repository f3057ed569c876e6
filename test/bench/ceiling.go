package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"golang.org/x/sync/errgroup"
)

const (
	sampleBytes      = 4 << 20 // of each partition
	requestsInFlight = 4
)

// sample is the first batches that sluice wrote to each partition, freed of their producer so that they can be written again.
type sample [partitions][]kmsg.RecordBatch

func (s *sample) take(ctx context.Context, from *topic) error {
	metadata, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &from.name}}}).RequestWith(ctx, from.client)
	if err != nil {
		return err
	}
	wanted := kmsg.FetchRequestTopic{Topic: from.name, TopicID: metadata.Topics[0].TopicID}
	for n := range int32(partitions) {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.PartitionMaxBytes = n, sampleBytes
		wanted.Partitions = append(wanted.Partitions, partition)
	}
	req := kmsg.NewPtrFetchRequest()
	req.Topics = []kmsg.FetchRequestTopic{wanted}
	resp, err := req.RequestWith(ctx, from.client.SeedBrokers()[0])
	if err != nil {
		return err
	}
	const lengthEnd, transactional, control = 12, 0x10, 0x20
	for _, partition := range resp.Topics[0].Partitions {
		var batch kmsg.RecordBatch
		// The last batch may be cut short.
		for rest := partition.RecordBatches; batch.ReadFrom(rest) == nil; rest = rest[lengthEnd+batch.Length:] {
			if batch.Attributes&control == 0 {
				batch.FirstOffset, batch.ProducerID, batch.ProducerEpoch, batch.FirstSequence = 0, -1, -1, -1
				batch.Attributes &^= transactional
				s[partition.Partition] = append(s[partition.Partition], batch)
			}
		}
		if len(s[partition.Partition]) == 0 {
			return errors.Join(fmt.Errorf("partition %d gave no batch", partition.Partition), kerr.ErrorForCode(partition.ErrorCode))
		}
	}
	return nil
}

// readyRequest is a produce request, and how many records it has.
type readyRequest struct {
	topic   kmsg.ProduceRequestTopic
	records int
}

func (s *sample) requests(topic string) (all []readyRequest) {
	const crcStart, crcEnd = 17, 21
	for partition, batches := range s {
		for i, batch := range batches {
			wire := batch.AppendTo(nil)
			binary.BigEndian.PutUint32(wire[crcStart:], crc32.Checksum(wire[crcEnd:], crc32.MakeTable(crc32.Castagnoli)))
			if i == len(all) {
				all = append(all, readyRequest{topic: kmsg.ProduceRequestTopic{Topic: topic}})
			}
			all[i].topic.Partitions = append(all[i].topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(partition), Records: wire})
			all[i].records += int(batch.NumRecords)
		}
	}
	return all
}

// measureCeiling finds what the brokers alone can carry. It drops the streams' chunks unread while it
// writes as many records in ready-made batches, with no transaction and no link between the two.
func (a *arena) measureCeiling(ctx context.Context, stream string, w workload, s *sample) (result throughput, err error) {
	t, err := a.newDestination(ctx, w)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, t.remove(ctx)) }()
	l, requests := a.links[w.link], s.requests(t.name)
	var drains []func() error
	for i, name := range w.streamNames(stream) {
		conn, err := l.dialRabbitMQ(ctx)
		if err != nil {
			return result, err
		}
		defer conn.Close()
		drains = append(drains, func() error { return drain(conn, name, (w.records-i+w.streams-1)/w.streams) })
	}
	before, err := a.readCPU(job{})
	began := time.Now()
	var group errgroup.Group
	for _, drain := range drains {
		group.Go(drain)
	}
	group.Go(func() error { return produce(ctx, l, requests, w.records) })
	err = errors.Join(err, group.Wait())
	result.records, result.elapsed = w.records, time.Since(began)
	after, readErr := a.readCPU(job{})
	result.cpu.add(before, after)
	return result, errors.Join(err, readErr)
}

func produce(ctx context.Context, l link, requests []readyRequest, records int) error {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Produce.Int16(), 12) // the last that names a topic
	client, err := kgo.NewClient(kgo.SeedBrokers(l.kafka), kgo.DialTLSConfig(l.tls), kgo.MaxVersions(versions))
	if err != nil {
		return err
	}
	defer client.Close()
	var group errgroup.Group
	group.SetLimit(requestsInFlight)
	for i := 0; records > 0; i = (i + 1) % len(requests) {
		records -= requests[i].records
		req := kmsg.NewPtrProduceRequest()
		req.Acks, req.TimeoutMillis, req.Topics = -1, int32(patience.Milliseconds()), []kmsg.ProduceRequestTopic{requests[i].topic}
		group.Go(func() error {
			resp, err := req.RequestWith(ctx, client.SeedBrokers()[0])
			if err != nil {
				return err
			}
			for _, partition := range resp.Topics[0].Partitions {
				err = errors.Join(err, kerr.ErrorForCode(partition.ErrorCode))
			}
			return err
		})
	}
	return group.Wait()
}
