package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"

	"sluice/app/internal/dashboard"
	"sluice/app/internal/operate"
	"sluice/app/internal/telemetry"
)

// traceFlushTime fits, after the last commit, into the 5 s that the Dapr CLI leaves an app.
const traceFlushTime = time.Second

// startTelemetry serves Prometheus's default registry, to which any feature may add collectors.
func startTelemetry(ctx context.Context, a *app) (func(), error) {
	status := func(ctx context.Context) operate.Status {
		if operator := a.server.Operator(); operator != nil {
			return operator.Status(ctx)
		}
		return operate.Status{}
	}
	if err := prometheus.Register(telemetry.NewMetrics(a.pipelines, status, buildVersion(), a.mode)); err != nil {
		return nil, err
	}
	a.server.Handle("GET /metrics", promhttp.HandlerFor(prometheus.DefaultGatherer, promhttp.HandlerOpts{
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn), ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: 16,
	}))
	if !telemetry.TracesWanted() {
		return nil, nil
	}
	return startTraces(ctx, a)
}

func startTraces(ctx context.Context, a *app) (func(), error) {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Warn("cannot export traces", "error", err) }))
	env := a.pipelines.Env()
	provider, err := telemetry.NewProvider(ctx, env.AppID, env.Replica, buildVersion())
	if err != nil {
		// Such variables are often set for a whole cluster, and must not keep records from moving.
		slog.Error("running without traces", "error", err)
		return nil, nil
	}
	traces := telemetry.NewTraces(provider)
	a.pipelines.Watch(traces.Watch)
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), traceFlushTime)
		defer cancel()
		traces.Close(ctx)
		if err := provider.Shutdown(ctx); err != nil {
			otel.Handle(err)
		}
	}, prometheus.Register(traces.Dropped)
}

func startDashboard(_ context.Context, a *app) (func(), error) {
	a.server.Handle("GET "+dashboard.Path, dashboard.Handler())
	return nil, nil
}
