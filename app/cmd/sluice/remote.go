package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const (
	apiPrefix = "/api/v1/"
	// remoteTimeout is over the server's own limit, whose error says more.
	remoteTimeout = time.Minute
)

// remoteFlags reach a running sluice.
type remoteFlags struct {
	tokenFlags
	server string
	output outputFormat
}

func (f *remoteFlags) register(cmd *cobra.Command) {
	f.tokenFlags.register(cmd)
	cmd.Flags().StringVar(&f.server, "server", "", "`URL` of any replica; by default SLUICE_SERVER, else http://"+defaultListen)
	registerOutput(cmd, &f.output)
}

func (f *remoteFlags) wantsJSON() bool { return f.output == "json" }

// request is a GET with a query, or a POST if it has a body.
type request struct {
	path  string
	query url.Values
	body  any
}

// call decodes the answer into answer.
func (f *remoteFlags) call(ctx context.Context, r request, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
	defer cancel()
	body, err := f.open(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(answer); err != nil {
		return fmt.Errorf("the answer is not sluice's: %w; check --server", err)
	}
	return nil
}

// open gives the body of a success.
func (f *remoteFlags) open(ctx context.Context, r request) (io.ReadCloser, error) {
	req, err := f.build(ctx, r)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, fmt.Errorf("no answer from sluice at %s: %w; is it running there? see --server", req.URL.Host, cmp.Or(errors.Unwrap(err), err))
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	var failure struct{ Error string }
	if json.NewDecoder(resp.Body).Decode(&failure) != nil || failure.Error == "" {
		return nil, fmt.Errorf("%s answered %s; check --server", req.URL.Host, inert(resp.Status))
	}
	return nil, errors.New(inertLines(failure.Error))
}

func (f *remoteFlags) build(ctx context.Context, r request) (*http.Request, error) {
	server := strings.TrimSpace(cmp.Or(f.server, os.Getenv("SLUICE_SERVER"), defaultListen))
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	base, err := url.Parse(server)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("--server is not an HTTP URL; write one like http://" + defaultListen)
	}
	target := base.JoinPath(r.path)
	target.RawQuery = r.query.Encode()
	method, body := http.MethodGet, []byte(nil)
	if r.body != nil {
		method = http.MethodPost
		if body, err = marshalPlainly(r.body); err != nil {
			return nil, err
		}
	}
	token, err := f.read()
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if token = cmp.Or(token, strings.TrimSpace(os.Getenv("APP_API_TOKEN"))); token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return req, nil
}

// ask makes one call and prints its answer, by show unless JSON is wanted.
func ask[Answer any](cmd *cobra.Command, remote *remoteFlags, r request, show func(io.Writer, Answer)) error {
	var answer Answer
	if err := remote.call(cmd.Context(), r, &answer); err != nil {
		return err
	}
	if remote.wantsJSON() {
		return printJSON(cmd.OutOrStdout(), answer, "  ")
	}
	var text bytes.Buffer
	show(&text, answer)
	_, err := text.WriteTo(cmd.OutOrStdout())
	return err
}

var errStreamEnded = errors.New("sluice ended the answer: it is stopping, or the pipeline is gone")

// followLines visits each line of a stream, until visit wants no more.
func followLines[Line any](ctx context.Context, remote *remoteFlags, r request, visit func(Line) (more bool, err error)) error {
	body, err := remote.open(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	for lines := json.NewDecoder(body); ; {
		var line Line
		if err := lines.Decode(&line); err != nil {
			return cmp.Or(ctx.Err(), errStreamEnded)
		}
		if more, err := visit(line); err != nil || !more {
			return err
		}
	}
}

// onePipeline is the cobra.PositionalArgs of most commands.
func onePipeline(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf(`name one pipeline, as in "%s orders"; "sluice status" lists them`, cmd.CommandPath())
	}
	return nil
}

func selectionQuery(pipeline, partition string) url.Values {
	return url.Values{"pipeline": {pipeline}, "partition": {partition}}
}
