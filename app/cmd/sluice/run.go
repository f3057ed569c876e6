package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"sluice/app/internal/api"
	"sluice/app/internal/assemble"
	"sluice/app/internal/config"
	"sluice/app/internal/dapr"
	"sluice/app/internal/supervisor"
)

type runFlags struct {
	resourceFlags
	listenFlags
	connectFlags
	brooklinFlags
	embedded, untilEnd bool
	pauseNew           bool
	appIDGiven         bool
}

func newRunCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run [CONNECTOR-FILE...]",
		Short: "Run every Pipeline in a folder",
		Long: `Run every Pipeline in a folder until SIGTERM or Ctrl-C, which commits what has been read.

With DAPR_GRPC_PORT or DAPR_GRPC_ENDPOINT set, as under "dapr run" or in a pod, sluice uses that
sidecar. Otherwise it loads the same components into its own process.

With --worker, sluice needs no YAML: brokers, security, converters, config providers and the
listener come from Kafka Connect's worker file. Each CONNECTOR-FILE, of JSON or properties, creates
or replaces a connector. See docs/migration.md.

The listener serves the dashboard at /ui, /metrics, the operator's API, and the REST APIs of
Kafka Connect and Brooklin. Beyond loopback, all but health and metrics needs a token.

GET /healthz answers 200 while the process is alive. GET /readyz answers 200 only while no
partition is starting, retrying or stopped.`,
		Example: `  sluice run
  sluice run --resources-path /etc/sluice --listen 0.0.0.0:8083 --log-format json
  sluice run --until-end
  sluice run --worker connect-distributed.properties orders.json`,
		RunE: func(cmd *cobra.Command, files []string) error {
			flags.appIDGiven = cmd.Flags().Changed("app-id") || os.Getenv("APP_ID") != ""
			if err := flags.readConnectFiles(cmd, files); err != nil {
				return err
			}
			err := flags.run(cmd.Context())
			if cmd.Context().Err() != nil && !flags.untilEnd {
				return nil
			}
			return err
		},
	}
	flags.resourceFlags.register(cmd)
	flags.listenFlags.register(cmd)
	flags.connectFlags.register(cmd)
	flags.brooklinFlags.register(cmd)
	cmd.Flags().BoolVar(&flags.embedded, "embedded", false, "load the components in this process even if there is a sidecar")
	cmd.Flags().BoolVar(&flags.pauseNew, "pause-new", false, "begin paused each Pipeline that has no stored position and each connector file that is new, so that offsets can be imported first")
	cmd.Flags().BoolVar(&flags.untilEnd, "until-end", false, "exit once all that the sources hold now is committed, waiting out outages; exit 1 if a partition stops")
	return cmd
}

// app is a running sluice, as its features see it.
type app struct {
	flags     *runFlags
	server    *api.Server
	pipelines *supervisor.Supervisor
	mode      string
	// moreHealth gives what Brooklin adds to /health, which Connect has too. It may be nil.
	moreHealth func(context.Context) map[string]any
}

// feature starts one part of a running sluice. It may give a function that ends it, once the pipelines have drained.
type feature func(ctx context.Context, a *app) (stop func(), err error)

var features = []feature{startOperator, startHandovers, startSagas, startTelemetry, startDashboard, startFiles, startBrooklin, startConnect}

func (f *runFlags) run(ctx context.Context) error {
	server, err := f.listen()
	if err != nil {
		return err
	}
	defer server.Close()
	resources, runtime, mode, err := f.openRuntime(ctx)
	if err != nil {
		return err
	}
	defer runtime.Close()
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(server.Address())
	env := assemble.Env{Runtime: runtime, Resources: resources, AppID: f.appID, Replica: net.JoinHostPort(host, port), Log: slog.Default()}
	a := &app{flags: f, server: server, pipelines: supervisor.New(ctx, env, f.untilEnd), mode: mode}
	var stops []func()
	defer func() {
		a.pipelines.Close()
		for _, stop := range slices.Backward(stops) {
			stop()
		}
	}()
	for _, start := range features {
		stop, err := start(ctx, a)
		if err != nil {
			return err
		}
		if stop != nil {
			stops = append(stops, stop)
		}
	}
	server.Watch(a.pipelines)
	slog.Info("sluice is up", "version", buildVersion(), "mode", mode, "appID", f.appID, "listen", server.Address())
	defer slog.Info("sluice is down")
	if err := a.pipelines.Wait(); err != nil {
		// A cause may quote a record, as MongoDB's do.
		return errors.New(inertLines(err.Error()))
	}
	return nil
}

func (f *runFlags) openRuntime(ctx context.Context) (_ *config.Resources, _ dapr.Runtime, mode string, _ error) {
	if f.workerFile != nil {
		resources, err := f.workerFile.Resources(f.appID)
		return resources, dapr.NewEmbedded(resources, f.appID, slog.Default()), "embedded", err
	}
	endpoint := dapr.SidecarEndpoint()
	resources, err := f.load()
	if f.embedded || endpoint == "" {
		return resources, dapr.NewEmbedded(resources, f.appID, slog.Default()), "embedded", err
	}
	if err != nil {
		if f.appIDGiven {
			return nil, nil, "", err
		}
		// The same mistake may keep daprd from starting, and so from telling its app id.
		slog.Warn("the resources have mistakes, unless the sidecar's app id clears them", "appID", f.appID, "error", err)
	}
	sidecar, err := dapr.ConnectSidecar(ctx, endpoint, slog.Default())
	if err != nil {
		return nil, nil, "", err
	}
	if f.appIDGiven && sidecar.AppID() != f.appID {
		return nil, nil, "", fmt.Errorf("the app id is %q here and %q in the sidecar, which stores positions under its own; make them the same", f.appID, sidecar.AppID())
	}
	f.appID = sidecar.AppID()
	resources, err = f.load()
	return resources, sidecar, "sidecar", err
}
