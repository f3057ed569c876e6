package telemetry

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

const (
	sampled   = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	unsampled = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-02"
)

var origin = &record.Origin{Name: "orders", Partition: "orders-0"}

func pairs(namesAndValues ...string) (all []record.Header) {
	for pair := range slices.Chunk(namesAndValues, 2) {
		all = append(all, record.Header{Key: []byte(pair[0]), Value: []byte(pair[1])})
	}
	return all
}

func traced(parent string, count int) []record.Record {
	return slices.Repeat([]record.Record{{Origin: origin, Headers: pairs("traceparent", parent)}}, count)
}

// spansOf gives the spans of what a loop does.
func spansOf(loop func(*stageTracer)) []sdktrace.ReadOnlySpan {
	recorder := tracetest.NewSpanRecorder()
	traces := NewTraces(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)))
	loop(traces.newStageTracer("p"))
	traces.Close(context.Background())
	return recorder.Ended()
}

func commitOf(records, behind int64) *pipeline.Commit {
	return &pipeline.Commit{Tally: pipeline.Tally{Records: records}, Behind: behind}
}

func TestWhichRecordsGetASpan(t *testing.T) {
	event := []byte(`{"tracestate":"a=1","traceparent":"` + sampled + `"}`)
	for name, c := range map[string]struct {
		record.Record
		spans int
	}{
		"header":        {record.Record{Headers: pairs("TraceParent", sampled, "tracestate", "a=1")}, 1},
		"attribute":     {record.Record{Attributes: pairs("traceparent", sampled, "tracestate", "a=1")}, 1},
		"structured":    {record.Record{ContentType: []byte("application/cloudevents+json; charset=utf-8"), Value: event}, 1},
		"plain JSON":    {record.Record{ContentType: []byte("application/json"), Value: event}, 0},
		"broken event":  {record.Record{ContentType: []byte("application/cloudevents+json"), Value: event[:len(event)-2]}, 0},
		"last hop wins": {record.Record{Headers: pairs("traceparent", unsampled), Attributes: pairs("traceparent", sampled)}, 0},
		"malformed":     {record.Record{Headers: pairs("traceparent", strings.Repeat("1", len(sampled)))}, 0},
	} {
		spans := spansOf(func(s *stageTracer) {
			c.Origin = origin
			s.Took("lane", []record.Record{c.Record})
			s.Committed("lane", commitOf(1, 0))
		})
		require.Len(t, spans, c.spans, name)
		for _, span := range spans {
			assert.Equal(t, "b7ad6b7169203331", span.Parent().SpanID().String(), name)
			assert.Equal(t, "a=1", span.SpanContext().TraceState().String(), name)
		}
	}
}

func TestASpanEndsAtItsOwnCommit(t *testing.T) {
	spans := spansOf(func(s *stageTracer) {
		s.Took("lane", traced(sampled, 1)) // whose commit fails
		s.Took("lane", traced(unsampled, 2))
		s.Took("lane", traced(sampled, 3))
		s.Took("other", traced(sampled, 1))
		s.Committed("lane", commitOf(3, 2))
		s.Committed("lane", commitOf(1, 1))
	})
	var statuses []codes.Code
	for _, span := range spans {
		statuses = append(statuses, span.Status().Code)
	}
	require.Equal(t, []codes.Code{codes.Error, codes.Unset, codes.Unset}, statuses)
}

func TestSpansPastTheBoundAreDroppedAndCounted(t *testing.T) {
	traces := NewTraces(sdktrace.NewTracerProvider())
	s := traces.newStageTracer("p")
	s.Took("lane", traced(sampled, maxPassages+3))
	require.EqualValues(t, 3, testutil.ToFloat64(traces.Dropped))
	s.abandon()
	traces.Close(t.Context())
	require.Zero(t, traces.passages.Load())
}

func TestTracesAreOnOnlyIfAsked(t *testing.T) {
	names := []string{"OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_SDK_DISABLED", "OTEL_TRACES_EXPORTER"}
	for values, want := range map[[4]string]bool{{}: false, {"x"}: true, {"", "x", "false", "otlp"}: true, {"x", "", "TRUE"}: false, {"x", "", "", "none"}: false} {
		for i, name := range names {
			t.Setenv(name, values[i])
		}
		require.Equal(t, want, TracesWanted(), values)
	}
}

func BenchmarkUnsampledRecords(b *testing.B) {
	traces := NewTraces(sdktrace.NewTracerProvider())
	defer traces.Close(b.Context())
	s, records := traces.newStageTracer("p"), traced(unsampled, 1000)
	b.ReportAllocs()
	for b.Loop() {
		s.Took("lane", records)
	}
}
