package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"time"

	"sluice/test/stack"
)

var handTuned = map[string]string{
	"rabbitmq.poll.max.batch.size":     "4000",
	"producer.override.batch.size":     "1000000",
	"producer.override.linger.ms":      "20",
	"producer.override.buffer.memory":  "134217728",
	"transaction.boundary":             "interval",
	"transaction.boundary.interval.ms": "100",
}

// worker is one Kafka Connect JVM. Between jobs it is frozen, which keeps its compiled code.
type worker struct {
	*stack.Process
	url, rabbitPort string
}

func startWorker(ctx context.Context, brokers *stack.Brokers, dir string, properties ...string) (*worker, error) {
	_, rabbitPort, err := net.SplitHostPort(brokers.RabbitMQ.StreamAddr())
	if err != nil {
		return nil, err
	}
	started, err := stack.StartConnect(ctx, brokers.Kafka, dir, append([]string{
		"exactly.once.source.support=enabled",
		"session.timeout.ms=1800000", "rebalance.timeout.ms=1800000", // so that it keeps its place while frozen
	}, properties...), nil)
	if err != nil {
		return nil, err
	}
	started.Freeze()
	return &worker{started.Process, started.URL, rabbitPort}, nil
}

// call repeats a request until it succeeds: a worker refuses requests while it starts or rebalances.
func (w *worker) call(ctx context.Context, method, path string, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return w.WaitUntil(ctx, func(context.Context) error {
		req, err := http.NewRequestWithContext(ctx, method, w.url+path, bytes.NewReader(body))
		if err != nil {
			return err
		}
		req.Header.Set("Content-Type", "application/json")
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		reply, err := io.ReadAll(resp.Body)
		if resp.StatusCode >= http.StatusMultipleChoices {
			return fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, reply)
		}
		return err
	})
}

// connect is a worker with settings for its connectors.
type connect struct {
	worker   *worker
	settings map[string]string
}

func (c connect) start(ctx context.Context, stream, topic string) (job, error) {
	settings := map[string]string{
		"connector.class": "peer.StreamSource", "exactly.once.support": "required", "peer.cloudevents": "true",
		"rabbitmq.port": c.worker.rabbitPort, "rabbitmq.queue": stream, "kafka.topic": topic,
	}
	maps.Copy(settings, c.settings)
	body, err := json.Marshal(settings)
	if err != nil {
		return job{}, err
	}
	c.worker.Thaw()
	path := "/connectors/" + topic
	return job{processes: []*stack.Process{c.worker.Process}, stop: func(ctx context.Context) error {
		defer c.worker.Freeze()
		if err := c.worker.call(ctx, http.MethodDelete, path, nil); err != nil {
			return err
		}
		return pause(ctx, 2*time.Second) // The task stops after the answer.
	}}, c.worker.call(ctx, http.MethodPut, path+"/config", body)
}
