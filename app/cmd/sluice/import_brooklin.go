package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"sluice/app/internal/brooklin"
	"sluice/app/internal/config"
	"sluice/app/internal/connect"
)

// maxDatastreamsBytes holds some 50,000 datastreams.
const maxDatastreamsBytes = 32 << 20

func newImportBrooklinCommand() *cobra.Command {
	var flags brooklinFlags
	var server string
	cmd := &cobra.Command{
		Use:   "brooklin [datastream.json ...]",
		Short: "Write Brooklin's datastreams as Pipeline YAML",
		Long: `Write datastreams as Pipelines, with their Components, to standard output. Each keeps its consumer
group, so it goes on where Brooklin stops. A file holds one datastream, a list of them, or the
answer to GET /datastream. Passwords and private keys become environment variables.`,
		Example: `  sluice import brooklin --server http://localhost:32311 > components/datastreams.yaml
  sluice import brooklin --brooklin server.properties orders-mirror.json`,
		RunE: func(cmd *cobra.Command, files []string) error {
			settings, err := flags.brooklinSettings()
			if err != nil {
				return err
			}
			settings.AnyConnector = flags.serverProperties == ""
			streams, err := gatherDatastreams(cmd.Context(), server, files)
			if err != nil {
				return err
			}
			imported, err := settings.Import(cmd.Context(), streams, time.Now())
			for _, note := range imported.Notes {
				cmd.PrintErrln(inert(note))
			}
			_, writeErr := io.WriteString(cmd.OutOrStdout(), imported.Text)
			return errors.Join(err, writeErr)
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&server, "server", "", "`URL` of a running Brooklin or sluice; a password in it is sent as basic authentication")
	return cmd
}

func gatherDatastreams(ctx context.Context, server string, files []string) (all []brooklin.Datastream, err error) {
	if server != "" {
		if all, err = fetchDatastreams(ctx, server); err != nil {
			return nil, fmt.Errorf("--server: %w", err)
		}
	}
	for _, file := range files {
		text, err := connect.ReadText(file)
		if err != nil {
			return nil, err
		}
		streams, err := brooklin.DecodeDatastreams([]byte(text))
		if err != nil {
			return nil, fmt.Errorf("%s is not a datastream's JSON (server.properties goes after --brooklin): %w", file, err)
		}
		all = append(all, streams...)
	}
	if len(all) == 0 {
		return nil, errors.New("there is no datastream to import; give JSON files, or the --server that has some")
	}
	return all, nil
}

func fetchDatastreams(ctx context.Context, server string) ([]brooklin.Datastream, error) {
	base := config.ParseHTTPURL(server)
	if base == nil {
		return nil, errors.New("not an HTTP URL; write one like http://localhost:32311")
	}
	ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, base.JoinPath("datastream").String(), nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET /datastream gave %s; give the address of Brooklin's REST API", inert(resp.Status))
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxDatastreamsBytes))
	if err != nil {
		return nil, fmt.Errorf("reading the answer, which may have %d MiB: %w", maxDatastreamsBytes>>20, err)
	}
	return brooklin.DecodeDatastreams(body)
}
