package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/amqp"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/message"
	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"sluice/test/replica"
)

const (
	telemetryRecords = 2_000_000
	// One record in telemetrySampling is sampled: ten times Dapr's default.
	telemetrySampling = 1000
	telemetryGoal     = 3 // percent
)

func init() { addJob("telemetry", compareTelemetry) }

// compareTelemetry runs the embedded bridge, the fastest and so the one on which a cost shows most.
func compareTelemetry(ctx context.Context, a *arena, o options) ([]row, error) {
	stream, records := a.newName(), o.scaled(telemetryRecords)
	if err := telemetryFill(ctx, a.RabbitMQ.StreamAddr(), stream, records); err != nil {
		return nil, err
	}
	contenders := map[string]contender{
		"telemetry off": telemetryBridge{arena: a},
		"telemetry on":  telemetryBridge{arena: a, spans: int64((records + telemetrySampling - 1) / telemetrySampling)},
	}
	run := func(name string) (throughput, error) {
		return a.measure(ctx, contenders[name], stream, plainOrders(records), nil)
	}
	// The difference is smaller than that between two runs, so it takes more of them.
	o.contenders, o.rounds = []string{"telemetry off", "telemetry on"}, 5*o.rounds
	if _, err := run("telemetry off"); err != nil { // warms the brokers up
		return nil, err
	}
	runs, err := alternate(o, run)
	if err != nil {
		return nil, err
	}
	on, off := runs["telemetry on"], runs["telemetry off"]
	r := rateRow("The bridge with traces and a scrape every second", on, "sluice with neither", off, 0)
	// The machine drifts, so each run is compared with its neighbour.
	costs := make([]float64, len(on))
	for i := range costs {
		costs[i] = 100 * (1 - on[i].rate()/off[i].rate())
	}
	cost := median(costs, func(percent float64) float64 { return percent })
	r.result, r.goal, r.met = fmt.Sprintf("costs %.1f%%", cost), fmt.Sprintf("under %d%%", telemetryGoal), cost < telemetryGoal
	return []row{r}, nil
}

// telemetryFill makes a stream of orders that each have a traceparent.
func telemetryFill(ctx context.Context, address, name string, orders int) error {
	p, err := newPublisher(address, name)
	if err != nil {
		return err
	}
	defer p.env.Close()
	for first := 0; first < orders; first += publishBatch {
		var batch []message.StreamMessage
		for n := first; n < min(first+publishBatch, orders); n++ {
			m := amqp.NewMessage(appendBody(nil, n))
			m.Properties = &amqp.MessageProperties{MessageID: string(appendKey(nil, n)), ContentType: "application/json"}
			m.ApplicationProperties = map[string]any{"traceparent": fmt.Sprintf("00-%032x-%016x-%02x", n+1, n+1, 1-min(n%telemetrySampling, 1))}
			batch = append(batch, m)
		}
		if err := p.reserve(ctx, len(batch)); err != nil {
			return err
		}
		if err := p.producer.BatchSend(batch); err != nil {
			return err
		}
	}
	return p.reserve(ctx, maxUnconfirmed)
}

// telemetryBridge is watched only if it should make spans, and then fails unless it makes them all.
type telemetryBridge struct {
	arena *arena
	spans int64
}

func (b telemetryBridge) start(ctx context.Context, stream, topic string) (job, error) {
	source := fmt.Sprintf("addresses: [%q], streams: [%s], key: messageId", b.arena.RabbitMQ.StreamAddr(), stream)
	resources, err := replica.WriteResources(b.arena.dir,
		replica.Components(replica.Embedded, b.arena.Kafka.Brokers(), "sluice-state", b.arena.dir)+replica.Pipeline(topic, source, "topic: "+topic))
	if err != nil {
		return job{}, err
	}
	var spans, scrapes atomic.Int64
	collector := httptest.NewServer(telemetryCounter(&spans))
	options := replica.Options{Mode: replica.Embedded, Resources: resources}
	if b.spans > 0 {
		options.Env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL}
	}
	r, err := replica.Start(ctx, options)
	if err != nil {
		collector.Close()
		return job{}, err
	}
	scraping, stopScraping := context.WithCancel(ctx)
	go func() {
		// Half a second in, the first scrape meets even a short run under way.
		for wait := time.Second / 2; b.spans > 0 && pause(scraping, wait) == nil; wait = time.Second {
			if telemetryScrape(scraping, r.URL) == nil {
				scrapes.Add(1)
			}
		}
	}()
	return job{processes: r.Processes(), stop: func(ctx context.Context) error {
		defer collector.Close()
		defer r.Stop()
		stopScraping()
		if _, err := r.App.Terminate(ctx); err != nil {
			return err
		}
		if spans.Load() != b.spans || (b.spans > 0) != (scrapes.Load() > 0) {
			return fmt.Errorf("%d of %d spans were exported, beside %d scrapes", spans.Load(), b.spans, scrapes.Load())
		}
		return nil
	}}, nil
}

func telemetryCounter(spans *atomic.Int64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var export otlp.ExportTraceServiceRequest
		body, err := io.ReadAll(r.Body)
		if err := errors.Join(err, proto.Unmarshal(body, &export)); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		for _, resource := range export.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				spans.Add(int64(len(scope.Spans)))
			}
		}
	}
}

func telemetryScrape(ctx context.Context, url string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/metrics", nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if _, err = io.Copy(io.Discard, resp.Body); resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status)
	}
	return err
}
