package web

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"sluice/test/harness"
	"sluice/test/replica"
)

const (
	traceID       = "0af7651916cd43dd8448eb211c80319c"
	parentID      = "b7ad6b7169203331"
	sampledParent = "00-" + traceID + "-" + parentID + "-01"
)

// collector keeps a line for each span.
type collector struct {
	otlp.UnimplementedTraceServiceServer
	mu    sync.Mutex
	spans []string
}

func (c *collector) Export(_ context.Context, req *otlp.ExportTraceServiceRequest) (*otlp.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range req.ResourceSpans {
		var service string
		for _, a := range resource.Resource.Attributes {
			if a.Key == "service.name" {
				service = a.Value.GetStringValue()
			}
		}
		for _, span := range resource.ScopeSpans[0].Spans {
			c.spans = append(c.spans, strings.Join([]string{service, span.Name, hex.EncodeToString(span.TraceId), hex.EncodeToString(span.ParentSpanId), span.Status.Code.String()}, " "))
		}
	}
	return &otlp.ExportTraceServiceResponse{}, nil
}

func (c *collector) listen(t *testing.T, protocol string) (url string) {
	if protocol == "grpc" {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		server := grpc.NewServer()
		otlp.RegisterTraceServiceServer(server, c)
		go server.Serve(listener) //nolint:errcheck // It only ends by Stop.
		t.Cleanup(server.Stop)
		return "http://" + listener.Addr().String()
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		var req otlp.ExportTraceServiceRequest
		if assert.NoError(t, err) && assert.Equal(t, "/v1/traces", r.URL.Path) && assert.NoError(t, proto.Unmarshal(body, &req)) {
			_, _ = c.Export(r.Context(), &req)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestTraces(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			s, c := newSite(t), &collector{}
			s.start(replica.Options{Mode: replica.Embedded, Env: []string{
				"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.listen(t, protocol), "OTEL_EXPORTER_OTLP_PROTOCOL=" + protocol, "OTEL_BSP_SCHEDULE_DELAY=50",
			}}, s.streamPipeline("orders")+s.httpPipeline("hooks"))
			require.NoError(t, s.WaitReady(s.Ctx))
			s.publish("orders", "none", nil)
			s.publish("orders", "unsampled", amqp091.Table{"traceparent": strings.TrimSuffix(sampledParent, "1") + "0"})
			s.publish("orders", "sampled", amqp091.Table{"traceparent": sampledParent})
			status, answer := s.post("hooks", "1", "{}", "ce-traceparent", sampledParent)
			require.Equal(t, http.StatusAccepted, status, answer)
			for _, pipeline := range []string{"orders", "hooks"} {
				s.Kafka.ReadUntil(s.topic(pipeline), func(r *kgo.Record) bool {
					return strings.Contains(string(r.Value), `"traceparent":"`+sampledParent+`"`)
				})
			}

			rest := " " + traceID + " " + parentID + " STATUS_CODE_UNSET"
			harness.Eventually(t, func(t *assert.CollectT) {
				c.mu.Lock()
				defer c.mu.Unlock()
				require.ElementsMatch(t, []string{"sluice process hooks" + rest, "sluice process " + s.topic("orders") + rest}, c.spans)
			})
			s.Terminate(s.Replica)
		})
	}
}
