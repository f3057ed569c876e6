package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/amqp"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/message"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"
	"golang.org/x/sync/semaphore"
)

const (
	publishBatch   = 100 // the official clients' default
	maxUnconfirmed = 10_000
)

// publisher writes orders to a new stream with the official client.
type publisher struct {
	env      *stream.Environment
	producer *stream.Producer
	window   *semaphore.Weighted
}

func newPublisher(address, name string) (*publisher, error) {
	// With its default socket buffers of 8 KiB the client sends 10,000 messages a second.
	env, err := stream.NewEnvironment(stream.NewEnvironmentOptions().SetUri("rabbitmq-stream://guest:guest@" + address + "/").
		SetWriteBuffer(1 << 20).SetReadBuffer(1 << 20).SetNoDelay(true))
	if err != nil {
		return nil, err
	}
	p := &publisher{env: env, window: semaphore.NewWeighted(maxUnconfirmed)}
	if err = env.DeclareStream(name, stream.NewStreamOptions()); err == nil {
		p.producer, err = env.NewProducer(name, stream.NewProducerOptions())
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
	if err := p.reserve(ctx, end-first); err != nil {
		return err
	}
	batch := make([]message.StreamMessage, 0, end-first)
	for n := first; n < end; n++ {
		m := amqp.NewMessage(appendBody(make([]byte, 0, bodyBytes), n))
		m.Properties = &amqp.MessageProperties{MessageID: string(appendKey(nil, n)), ContentType: "application/json"}
		batch = append(batch, m)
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

// fill makes a stream of the first orders.
func fill(ctx context.Context, address, name string, orders int) error {
	p, err := newPublisher(address, name)
	if err != nil {
		return err
	}
	defer p.env.Close()
	for n := 0; n < orders; n += publishBatch {
		if err := p.send(ctx, n, min(n+publishBatch, orders)); err != nil {
			return err
		}
	}
	return p.reserve(ctx, maxUnconfirmed)
}
