package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"runtime"
	"time"

	"sluice/test/replica"
	"sluice/test/stack"
)

const warmUpRecords = 2_000_000

// handTuned gives Connect the best settings that were found for a workload.
func (a *arena) handTuned(w workload) map[string]string {
	l := a.links[w.link]
	_, rabbitPort, _ := net.SplitHostPort(l.rabbitMQ)
	settings := map[string]string{
		"rabbitmq.poll.max.batch.size":       fmt.Sprint(min(4000, 8<<20/w.content.size)),
		"producer.override.batch.size":       "1000000",
		"producer.override.linger.ms":        "20",
		"producer.override.buffer.memory":    "134217728",
		"producer.override.compression.type": w.compression,
		"transaction.boundary":               "interval",
		"transaction.boundary.interval.ms":   "100",
		"header.converter":                   "org.apache.kafka.connect.converters.ByteArrayConverter",
		"tasks.max":                          fmt.Sprint(min(w.streams, runtime.NumCPU())),
		"rabbitmq.port":                      rabbitPort,
		"peer.streams":                       fmt.Sprint(w.streams),
		"peer.format":                        w.format,
	}
	switch {
	case w.writing == oneByOneOverAMQP:
		settings["peer.credits"] = "4000"
	case w.link == farAway:
		// A commit takes several round trips, and ten chunks would not fill one.
		settings["peer.credits"], settings["transaction.boundary.interval.ms"] = "200", "1000"
		settings["producer.override.send.buffer.bytes"] = "-1"
	case w.link == overTLS:
		settings["peer.tls"] = "true"
	}
	for _, client := range []string{"producer", "consumer", "admin"} {
		if w.link != onLoopback {
			settings[client+".override.bootstrap.servers"] = l.kafka
		}
		if w.link == overTLS {
			settings[client+".override.security.protocol"] = "SSL"
			settings[client+".override.ssl.truststore.type"], settings[client+".override.ssl.truststore.certificates"] = "PEM", l.authority
		}
	}
	return settings
}

// warmPeer gives the worker that all bridge jobs share, once its JVM has compiled its code.
func (a *arena) warmPeer(ctx context.Context, o options) (_ *worker, err error) {
	if a.peer != nil {
		return a.peer, nil
	}
	if a.peer, err = startWorker(ctx, a.Brokers, a.dir); err != nil {
		return nil, err
	}
	w := plainOrders(o.scaled(warmUpRecords))
	stream, err := a.fillAll(ctx, w)
	if err != nil {
		return nil, err
	}
	contenders := map[string]contender{connectName: connect{a.peer, a.handTuned(w)}, embeddedName: sluice{replica.Embedded, a}}
	o.contenders = []string{connectName, embeddedName}
	err = warmUpAll(o, func(name string) (throughput, error) { return a.measure(ctx, contenders[name], stream, w, nil) }, throughput.rate)
	return a.peer, errors.Join(err, a.deleteStreams(w.streamNames(stream)))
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
		"connector.class": "peer.StreamSource", "exactly.once.support": "required", "peer.format": structured,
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
