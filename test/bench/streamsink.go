package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/amqp"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/message"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

func init() { addJob("streamsink", compareStreamSink) }

const (
	streamSinkRecords = 300_000
	// maxChunkRecords is the most that RabbitMQ puts into a chunk.
	maxChunkRecords = 65_535
)

// compareStreamSink has sluice and the official client each write the parcels to a new stream, with confirms.
func compareStreamSink(ctx context.Context, a *arena, o options) (_ []row, err error) {
	from, err := a.deal(ctx, o.scaled(streamSinkRecords), partitions, sentParcel.fill)
	defer func() { err = errors.Join(err, removeAll(ctx, from)) }()
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(a.RabbitMQ.StreamAddr())
	if err != nil {
		return nil, err
	}
	const client = "The official client, publishing ready messages"
	o.contenders = []string{client, embeddedName}
	runs, err := alternate(o, func(contender string) (result throughput, err error) {
		name := a.newName()
		p, err := newPublisher(a.RabbitMQ.StreamAddr(), name)
		if err != nil {
			return result, err
		}
		defer func() { err = errors.Join(err, p.env.DeleteStream(name), p.env.Close()) }()
		var j job
		if err = touchRAMDisk(from.bytes); err == nil && contender == client {
			j = publishParcels(ctx, p, from.records)
		} else if err == nil {
			sink := fmt.Sprintf("rabbitmq: {host: %s, port: %s, username: guest, password: guest, stream: %s, key: messageId}", host, port, name)
			j, err = a.startFromKafka(ctx, name, "topics: ["+from.name+"]", "", sink)
		}
		if err != nil {
			return result, err
		}
		if result, err = a.watchStream(ctx, j, p.env, name, from.records); err != nil {
			err = j.explain(err)
		}
		if err = errors.Join(err, j.stop(ctx)); err != nil {
			return result, err
		}
		return result, checkParcelStream(ctx, p.env, name, from.records)
	})
	if err != nil {
		return nil, err
	}
	return []row{rateRow("Kafka to a RabbitMQ stream", runs[embeddedName], client, runs[client], 0)}, nil
}

// publishParcels makes all messages before it sends the first.
func publishParcels(ctx context.Context, p *publisher, records int) job {
	messages := make([]message.StreamMessage, records)
	for n := range messages {
		var r kgo.Record
		sentParcel.fill(&r, n)
		m := amqp.NewMessage(r.Value)
		m.Properties = &amqp.MessageProperties{MessageID: string(r.Key), CreationTime: time.Now()}
		m.ApplicationProperties = map[string]any{r.Headers[0].Key: string(r.Headers[0].Value)}
		messages[n] = m
	}
	var sending errgroup.Group
	sending.Go(func() error {
		for batch := range slices.Chunk(messages, publishBatch) {
			if err := p.reserve(ctx, len(batch)); err != nil {
				return err
			}
			if err := p.producer.BatchSend(batch); err != nil {
				return err
			}
		}
		return p.reserve(ctx, maxUnconfirmed)
	})
	return job{stop: func(context.Context) error { return sending.Wait() }}
}

// watchStream times from the first committed chunk to the last. The broker tells only where that one begins.
func (a *arena) watchStream(ctx context.Context, j job, env *stream.Environment, name string, records int) (result throughput, err error) {
	var first moment
	last := moment{at: time.Now(), size: -1}
	for ; err == nil; err = pause(ctx, pollInterval) {
		stats, err := env.StreamStats(name)
		if err != nil {
			return result, err
		}
		begins, empty := stats.CommittedChunkId()
		switch still := time.Since(last.at); {
		case empty == nil && begins > last.size:
			last = moment{at: time.Now(), size: begins}
			if last.cpu, err = a.readCPU(j); err != nil {
				return result, err
			}
			if first.at.IsZero() {
				first = last
			}
		case !first.at.IsZero() && last.size >= int64(records-maxChunkRecords) && still > time.Second:
			return j.between(first, last, int(last.size-first.size))
		case still > patience:
			return result, fmt.Errorf("stuck at about %d of %d records", last.size, records)
		}
	}
	return result, err
}

// checkParcelStream requires each parcel once, intact, and in the order of its partition.
func checkParcelStream(ctx context.Context, env *stream.Environment, name string, records int) error {
	var (
		seen [partitions]int
		want kgo.Record
	)
	count, outcome := 0, make(chan error, 1)
	end := func(err error) {
		select {
		case outcome <- err:
		default:
		}
	}
	consumer, err := env.NewConsumer(name, func(_ stream.ConsumerContext, m *amqp.Message) {
		trace, _ := m.ApplicationProperties["trace"].(string)
		n, _ := strconv.ParseUint(strings.TrimPrefix(trace, "t-"), 10, 31)
		sentParcel.fill(&want, seen[n%partitions]*partitions+int(n%partitions))
		if !bytes.Equal(m.GetData(), want.Value) || m.Properties == nil || m.Properties.MessageID != string(want.Key) {
			end(fmt.Errorf("message %d is %s, not %s", count, m.GetData(), want.Value))
		}
		seen[n%partitions]++
		if count++; count == records {
			end(nil)
		}
	}, stream.NewConsumerOptions().SetOffset(stream.OffsetSpecification{}.First()))
	if err != nil {
		return err
	}
	select {
	case err = <-outcome:
	case <-time.After(patience):
		err = errors.New("messages are missing")
	case <-ctx.Done():
		err = ctx.Err()
	}
	return errors.Join(err, consumer.Close())
}
