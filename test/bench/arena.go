package main

import (
	"context"
	"fmt"
	"time"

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

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
