package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sluice/test/stack"
)

const (
	// patience is the longest wait for any progress.
	patience = 2 * time.Minute
	// deleteDelay replaces Kafka's minute, in which deleted topics would fill the RAM disk.
	deleteDelay = 500 * time.Millisecond
)

// arena is the brokers on which one contender runs at a time.
type arena struct {
	*stack.Brokers
	dir   string // for contenders' files
	names int
}

func startArena(ctx context.Context) (*arena, error) {
	delay := fmt.Sprint(deleteDelay.Milliseconds())
	brokers, err := stack.StartBrokers(ctx, stack.KafkaOptions{
		FullSpeed:  true,
		Properties: map[string]string{"log.segment.delete.delay.ms": delay, "log.initial.task.delay.ms": delay},
	}, stack.RabbitMQOptions{})
	return &arena{Brokers: brokers}, err
}

func (a *arena) newName() string {
	a.names++
	return fmt.Sprint("bench-", a.names)
}

// run has a contender move a stream into a new topic while measure watches.
func (a *arena) run(ctx context.Context, c contender, stream string, measure func(job, *topic) error) error {
	t, err := createTopic(ctx, a.Kafka.Brokers(), a.newName())
	if err != nil {
		return err
	}
	j, err := c.start(ctx, stream, t.name)
	if err != nil {
		return err
	}
	if err = measure(j, t); err != nil {
		err = j.explain(err)
	}
	return errors.Join(err, j.stop(ctx), t.remove(ctx))
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
