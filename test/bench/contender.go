package main

import (
	"context"
	"fmt"
	"strings"

	"sluice/test/replica"
	"sluice/test/stack"
)

// A contender moves a stream or topic into a topic. Between jobs it uses no CPU.
type contender interface {
	// start begins a job that is named after the topic, and so has no stored position.
	start(ctx context.Context, stream, topic string) (job, error)
}

type job struct {
	processes []*stack.Process
	replica   *replica.Replica // nil for a peer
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

// startSluice runs Pipelines, given as YAML, in new processes on default settings. Their components are kafka and offsets.
func (a *arena) startSluice(ctx context.Context, mode replica.Mode, pipelines string) (job, error) {
	return a.startResources(ctx, mode, replica.Components(mode, a.Kafka.Brokers(), "sluice-state", a.dir)+pipelines)
}

// startResources is startSluice for a job that brings its own components.
func (a *arena) startResources(ctx context.Context, mode replica.Mode, yaml string) (job, error) {
	resources, err := replica.WriteResources(a.dir, yaml)
	if err != nil {
		return job{}, err
	}
	r, err := replica.Start(ctx, replica.Options{Mode: mode, Resources: resources})
	if err != nil {
		return job{}, err
	}
	return job{processes: r.Processes(), replica: r, stop: func(context.Context) error {
		r.Stop()
		return nil
	}}, nil
}

// sluice is the bridge on plain orders.
type sluice struct {
	mode replica.Mode
	*arena
}

func (s sluice) start(ctx context.Context, stream, topic string) (job, error) {
	return bridge{s, plainOrders(0)}.start(ctx, stream, topic)
}

// bridge is sluice with only the settings that its workload asks for.
type bridge struct {
	sluice
	workload workload
}

func (b bridge) start(ctx context.Context, stream, topic string) (job, error) {
	w := b.workload
	l := b.links[w.link]
	source := fmt.Sprintf("addresses: [%q], streams: [%s], key: messageId", l.rabbitMQ, strings.Join(w.streamNames(stream), ", "))
	components := replica.Components(b.mode, l.kafka, "sluice-state", b.dir)
	switch w.link {
	case overTLS:
		source += fmt.Sprintf(", tls: {caCert: %q}", l.authority)
		components = strings.ReplaceAll(components, "value: none}", fmt.Sprintf("value: certificate}\n    - {name: caCert, value: %q}", l.authority))
	case farAway:
		source += ", loadBalancer: true"
	}
	if w.compression != codecs[0] {
		components = strings.Replace(components, "value: none}", "value: none}\n    - {name: compression, value: "+w.compression+"}", 1)
	}
	return b.startResources(ctx, b.mode, components+replica.Pipeline(topic, source, "topic: "+topic+", format: "+w.format))
}
