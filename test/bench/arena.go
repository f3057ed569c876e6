package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"sluice/test/proxy"
	"sluice/test/stack"
)

const (
	// patience is the longest wait for any progress.
	patience = 2 * time.Minute
	// deleteDelay replaces Kafka's minute, in which deleted topics would fill the RAM disk.
	deleteDelay = 150 * time.Millisecond
)

// arena is the brokers on which one contender runs at a time.
type arena struct {
	*stack.Brokers
	dir   string // for contenders' files
	names int
	links map[linkKind]link
	peer  *worker // nil until a job needs it
	// headline is the runs of that part, if it has run.
	headline map[string][]throughput
}

func startArena(ctx context.Context, dir string) (a *arena, err error) {
	delay := fmt.Sprint(deleteDelay.Milliseconds())
	kafka := stack.KafkaOptions{FullSpeed: true, Properties: map[string]string{"log.segment.delete.delay.ms": delay, "log.initial.task.delay.ms": delay}}
	var rabbitMQ stack.RabbitMQOptions
	secure, err := addTLS(dir, &kafka, &rabbitMQ)
	if err != nil {
		return nil, err
	}
	kafka.Front = func(listener string) string { return proxy.Delay(listener, roundTrip) }
	a = &arena{dir: dir}
	if a.Brokers, err = stack.StartBrokers(ctx, kafka, rabbitMQ); err != nil {
		return nil, err
	}
	a.links = map[linkKind]link{
		onLoopback: {kafka: a.Kafka.Brokers(), rabbitMQ: a.RabbitMQ.StreamAddr()},
		overTLS:    secure,
		farAway:    {kafka: a.Kafka.Fronts(), rabbitMQ: proxy.Delay(a.RabbitMQ.StreamAddr(), roundTrip)},
	}
	return a, nil
}

func (a *arena) close() {
	if a.peer != nil {
		a.peer.Kill()
	}
	a.Stop()
}

func (a *arena) newName() string {
	a.names++
	return fmt.Sprint("bench-", a.names)
}

func (a *arena) withChannel(do func(*amqp091.Channel) error) error {
	conn, err := amqp091.Dial(a.RabbitMQ.AMQPURL())
	if err != nil {
		return err
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	return do(channel)
}

func (a *arena) deleteStreams(names []string) error {
	return a.withChannel(func(channel *amqp091.Channel) (err error) {
		for _, name := range names {
			_, deleting := channel.QueueDelete(name, false, false, false)
			err = errors.Join(err, deleting)
		}
		return err
	})
}

// awaitDeletion lets the broker free the files of deleted topics, so that no later job pays for that.
func awaitDeletion(ctx context.Context) error { return pause(ctx, 4*deleteDelay) }

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
