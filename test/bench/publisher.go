package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/rabbitmq/amqp091-go"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/amqp"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/message"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"
	"golang.org/x/sync/semaphore"
)

const (
	publishBatch   = 100 // the official clients' default
	maxUnconfirmed = 10_000
	// frameBytes of bodies leave room in a frame of 1 MiB.
	frameBytes = 700_000
)

// publisher writes to a new stream with the official client.
type publisher struct {
	env      *stream.Environment
	producer *stream.Producer
	window   *semaphore.Weighted
}

func newPublisher(address, name string) (*publisher, error) {
	return newPublisherWith(address, name, stream.NewProducerOptions())
}

func newPublisherWith(address, name string, options *stream.ProducerOptions) (*publisher, error) {
	// With its default socket buffers of 8 KiB the client sends 10,000 messages a second.
	env, err := stream.NewEnvironment(stream.NewEnvironmentOptions().SetUri("rabbitmq-stream://guest:guest@" + address + "/").
		SetWriteBuffer(1 << 20).SetReadBuffer(1 << 20).SetNoDelay(true))
	if err != nil {
		return nil, err
	}
	p := &publisher{env: env, window: semaphore.NewWeighted(maxUnconfirmed)}
	if err = env.DeclareStream(name, stream.NewStreamOptions()); err == nil {
		p.producer, err = env.NewProducer(name, options)
	}
	if err != nil {
		return nil, errors.Join(err, env.Close())
	}
	confirmations := p.producer.NotifyPublishConfirmation()
	go func() {
		for statuses := range confirmations {
			for _, status := range statuses {
				if status.IsConfirmed() {
					p.window.Release(1)
				}
			}
		}
	}()
	return p, nil
}

// send writes the orders from first up to end in one frame.
func (p *publisher) send(ctx context.Context, first, end int) error {
	return p.sendOf(ctx, plainOrders(end), first, end)
}

// sendOf is send for one of a workload's streams.
func (p *publisher) sendOf(ctx context.Context, w workload, first, end int) error {
	var batch []message.StreamMessage
	for n := first; n < end; n += w.streams {
		m := amqp.NewMessage(w.content.append(make([]byte, 0, w.content.size), n))
		m.Properties = &amqp.MessageProperties{MessageID: string(appendKey(nil, n)), ContentType: w.content.mediaType}
		if w.headers > 0 {
			m.ApplicationProperties = make(map[string]any, w.headers)
		}
		for i, name := range headerNames[:w.headers] {
			m.ApplicationProperties[name] = headerValue(n, i)
		}
		batch = append(batch, m)
	}
	if err := p.reserve(ctx, len(batch)); err != nil {
		return err
	}
	return p.producer.BatchSend(batch)
}

func (p *publisher) reserve(ctx context.Context, count int) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := p.window.Acquire(ctx, int64(count)); err != nil {
		return fmt.Errorf("waiting for RabbitMQ's confirmations: %w", err)
	}
	return nil
}

// fillAll makes a workload's streams, and gives the name of the first.
func (a *arena) fillAll(ctx context.Context, w workload) (first string, err error) {
	first = a.newName()
	if w.writing == oneByOneOverAMQP {
		return first, a.withChannel(func(channel *amqp091.Channel) error { return fillOverAMQP(ctx, channel, first, w) })
	}
	for i, name := range w.streamNames(first) {
		if err := fillStream(ctx, a.RabbitMQ.StreamAddr(), name, w, i); err != nil {
			return "", err
		}
	}
	return first, nil
}

func fillStream(ctx context.Context, address, name string, w workload, index int) error {
	options, batch := stream.NewProducerOptions(), max(1, frameBytes/w.content.size)
	if w.writing == asGzipSubEntries {
		options.SetSubEntrySize(publishBatch).SetCompression(stream.Compression{}.Gzip())
	}
	if w.writing != inLargeBatches {
		batch = min(batch, publishBatch)
	}
	p, err := newPublisherWith(address, name, options)
	if err != nil {
		return err
	}
	defer p.env.Close()
	for n, step := index, batch*w.streams; n < w.records; n += step {
		if err := p.sendOf(ctx, w, n, min(n+step, w.records)); err != nil {
			return err
		}
		// The broker would join what waits into chunks of hundreds of megabytes, which the Java client refuses.
		if batch < publishBatch {
			if err := p.reserve(ctx, maxUnconfirmed); err != nil {
				return err
			}
			p.window.Release(maxUnconfirmed)
		}
	}
	return p.reserve(ctx, maxUnconfirmed)
}

// fillOverAMQP waits for each confirmation, which gives each message a chunk of its own.
func fillOverAMQP(ctx context.Context, channel *amqp091.Channel, name string, w workload) error {
	_, err := channel.QueueDeclare(name, true, false, false, false, amqp091.Table{amqp091.QueueTypeArg: amqp091.QueueTypeStream})
	if err = errors.Join(err, channel.Confirm(false)); err != nil {
		return err
	}
	for n := range w.records {
		confirmation, err := channel.PublishWithDeferredConfirm("", name, false, false,
			amqp091.Publishing{MessageId: string(appendKey(nil, n)), ContentType: w.content.mediaType, Body: w.content.append(nil, n)})
		if err != nil {
			return err
		}
		if taken, err := confirmation.WaitContext(ctx); !taken {
			return errors.Join(fmt.Errorf("RabbitMQ did not confirm message %d", n), err)
		}
	}
	return nil
}
