package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// otlpSetting gives a variable in its form for traces, else in its general one.
func otlpSetting(name string) string {
	return strings.TrimSpace(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}

// TracesWanted reports whether OpenTelemetry's variables ask for traces.
func TracesWanted() bool {
	is := func(name, value string) bool { return strings.EqualFold(strings.TrimSpace(os.Getenv(name)), value) }
	return otlpSetting("ENDPOINT") != "" && !is("OTEL_SDK_DISABLED", "true") && !is("OTEL_TRACES_EXPORTER", "none")
}

// NewProvider exports spans as OpenTelemetry's variables say. Ending a span waits while its queue is full.
func NewProvider(ctx context.Context, appID, replica, version string) (*sdktrace.TracerProvider, error) {
	exporter, err := newExporter(ctx)
	if err != nil {
		return nil, err
	}
	service, err := resource.New(ctx, resource.WithAttributes(
		attribute.String("service.name", appID), attribute.String("service.instance.id", replica), attribute.String("service.version", version),
	), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	return sdktrace.NewTracerProvider(sdktrace.WithResource(service), sdktrace.WithBatcher(exporter, sdktrace.WithBlocking())), nil
}

func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	switch protocol := strings.ToLower(otlpSetting("PROTOCOL")); protocol {
	case "", "http/protobuf":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q; use http/protobuf or grpc", protocol)
	}
}
