package main

import (
	"context"

	"github.com/spf13/cobra"

	"sluice/app/internal/api"
	"sluice/app/internal/operate"
)

// listenFlags set up the HTTP listener.
type listenFlags struct{ address string }

func (f *listenFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.address, "listen", "127.0.0.1:8083", "`host:port` of the health endpoints")
}

func (f *listenFlags) listen() (*api.Server, error) { return api.Listen(f.address) }

func startOperator(ctx context.Context, a *app) (func(), error) {
	operator := operate.New(ctx, a.pipelines)
	a.server.Operate(operator)
	return operator.Close, nil
}

func operatorCommands() []*cobra.Command { return nil }
