package main

import (
	"context"
	"fmt"
	"net"

	"sluice/test/replica"
	"sluice/test/stack"
)

// A contender moves a stream into a topic as structured CloudEvents, exactly once. Between jobs it uses no CPU.
type contender interface {
	// start begins a job that is named after the topic, and so has no stored position.
	start(ctx context.Context, stream, topic string) (job, error)
}

type job struct {
	processes []*stack.Process
	stop      func(context.Context) error
}

func (j job) peakMemory() (total int64, err error) {
	for _, p := range j.processes {
		peak, err := replica.PeakMemory(p.PID())
		if err != nil {
			return 0, err
		}
		total += peak
	}
	return total, nil
}

// explain adds the job's logs to an error.
func (j job) explain(err error) error {
	for _, p := range j.processes {
		err = fmt.Errorf("%w\n--- %s\n%s", err, p.Name(), p.Tail())
	}
	return err
}

// sluice runs on its default settings, in new processes for each job.
type sluice struct {
	mode    replica.Mode
	brokers *stack.Brokers
	dir     string
}

func (s sluice) start(ctx context.Context, stream, topic string) (job, error) {
	host, port, err := net.SplitHostPort(s.brokers.RabbitMQ.StreamAddr())
	if err != nil {
		return job{}, err
	}
	source := fmt.Sprintf("host: %s, port: %s, username: guest, password: guest, streams: [%s], start: first, key: messageId", host, port, stream)
	resources, err := replica.WriteResources(s.dir,
		replica.Components(s.mode, s.brokers.Kafka.Brokers(), "sluice-state", s.dir)+replica.Pipeline(topic, source, "topic: "+topic))
	if err != nil {
		return job{}, err
	}
	r, err := replica.Start(ctx, replica.Options{Mode: s.mode, Resources: resources})
	if err != nil {
		return job{}, err
	}
	return job{processes: r.Processes(), stop: func(context.Context) error {
		r.Stop()
		return nil
	}}, nil
}
