package main

import "context"

func startTelemetry(context.Context, *app) (func(), error) { return nil, nil }

func startDashboard(context.Context, *app) (func(), error) { return nil, nil }
