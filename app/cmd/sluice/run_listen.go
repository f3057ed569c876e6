package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"sluice/app/internal/api"
	"sluice/app/internal/operate"
)

const defaultListen = "127.0.0.1:8083"

// listenFlags set up the HTTP listener.
type listenFlags struct {
	tokenFlags
	address     string
	hosts       []string
	openIngress bool
}

func (f *listenFlags) register(cmd *cobra.Command) {
	f.tokenFlags.register(cmd)
	cmd.Flags().StringVar(&f.address, "listen", defaultListen, "`host:port` of the API, the dashboard and HTTP sources; beyond loopback they need a token")
	cmd.Flags().StringSliceVar(&f.hosts, "allow-host", nil, "a host `name` besides localhost that requests without a token may use; also read from SLUICE_ALLOW_HOSTS")
	cmd.Flags().BoolVar(&f.openIngress, "open-ingress", false, "let anyone send to HTTP sources without a token, as a Knative broker must; also read from SLUICE_OPEN_INGRESS")
}

func (f *listenFlags) listen() (*api.Server, error) {
	token, err := f.read()
	if err != nil {
		return nil, err
	}
	options := api.Options{Address: f.address, Token: token, AppToken: strings.TrimSpace(os.Getenv("APP_API_TOKEN")), Hosts: f.hosts, OpenIngress: f.openIngress}
	if hosts := os.Getenv("SLUICE_ALLOW_HOSTS"); hosts != "" {
		options.Hosts = append(options.Hosts, strings.Split(hosts, ",")...)
	}
	if open := strings.TrimSpace(os.Getenv("SLUICE_OPEN_INGRESS")); open != "" && !f.openIngress {
		if options.OpenIngress, err = strconv.ParseBool(open); err != nil {
			return nil, fmt.Errorf("SLUICE_OPEN_INGRESS is %q; use true or false", open)
		}
	}
	server, err := api.Listen(options)
	if err == nil && server.IsLocked() {
		slog.Warn("the API and the dashboard are closed, as sluice listens beyond loopback; set SLUICE_TOKEN or --token-file to use them", "listen", server.Address())
	}
	return server, err
}

func startOperator(ctx context.Context, a *app) (func(), error) {
	operator := operate.New(ctx, a.pipelines)
	a.server.Operate(operator)
	if !a.flags.untilEnd || !isTerminal(os.Stderr) {
		return operator.Close, nil
	}
	hide := showBacklog(ctx, operator, os.Stderr)
	return func() {
		hide()
		operator.Close()
	}, nil
}

func operatorCommands() []*cobra.Command {
	return []*cobra.Command{
		newStatusCommand(), newPauseCommand(), newResumeCommand(), newOffsetsCommand(), newSkipCommand(),
		newTailCommand(), newPeekCommand(), newPreviewCommand(), newReplayCommand(), newErrorsCommand(),
	}
}
