package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sluice/app/internal/sink/function/saga"
)

func startSagas(_ context.Context, a *app) (stop func(), _ error) {
	a.server.HandleSagas()
	return nil, nil
}

func sagaCommands() []*cobra.Command {
	cmd := &cobra.Command{Use: "sagas", Short: "Read the open sagas of a pipeline"}
	cmd.AddCommand(newSagasListCommand(), newSagasShowCommand())
	return []*cobra.Command{cmd}
}

func newSagasListCommand() *cobra.Command {
	var remote remoteFlags
	var prefix string
	var count int
	cmd := &cobra.Command{
		Use:     "list PIPELINE",
		Short:   "List open sagas by id, with their next timers",
		Example: "  sluice sagas list orders --prefix A-1",
		Args:    onePipeline,
		RunE: func(cmd *cobra.Command, args []string) error {
			query := url.Values{"pipeline": args, "prefix": {prefix}, "count": {strconv.Itoa(count)}}
			return ask(cmd, &remote, request{path: apiPrefix + "sagas", query: query}, printSagas)
		},
	}
	remote.register(cmd)
	cmd.Flags().StringVar(&prefix, "prefix", "", "list only the ids that begin with this")
	cmd.Flags().IntVarP(&count, "count", "n", 100, "how many to list")
	return cmd
}

func newSagasShowCommand() *cobra.Command {
	var remote remoteFlags
	cmd := &cobra.Command{
		Use:     "show PIPELINE ID",
		Short:   "Show one saga's state and timers",
		Example: "  sluice sagas show orders A-17",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return ask(cmd, &remote, request{path: apiPrefix + "saga", query: url.Values{"pipeline": args[:1], "id": args[1:]}}, printSaga)
		},
	}
	remote.register(cmd)
	return cmd
}

func printSagas(w io.Writer, page saga.Page) {
	if len(page.Sagas) == 0 {
		fmt.Fprintln(w, "No saga is open.")
		return
	}
	rows := [][]string{{"ID", "NEXT TIMER", "DUE", "STATE"}}
	for _, s := range page.Sagas {
		var name, due string
		if len(s.Timers) > 0 {
			name, due = s.Timers[0].Name, s.Timers[0].Due.Format(time.RFC3339)
		}
		state := fmt.Sprintf("%.80s", s.State)
		if len(state) < len(s.State) {
			state += "..."
		}
		rows = append(rows, []string{s.ID, name, due, state})
	}
	if printTable(w, "", rows); page.More {
		fmt.Fprintln(w, "There are more; see --count and --prefix.")
	}
}

func printSaga(w io.Writer, s saga.Saga) {
	var state bytes.Buffer
	_ = json.Indent(&state, s.State, "", "  ") // It has just been decoded.
	fmt.Fprintf(w, "id: %s\nlane: %s\nstate:\n    %s\n", inert(s.ID), inert(s.Lane), inertLines(state.String()))
	for _, timer := range s.Timers {
		fmt.Fprintln(w, inert(strings.TrimSpace(fmt.Sprintf("timer %s: %s at %s %s", timer.Name, timer.Type, timer.Due.Format(time.RFC3339), timer.Data))))
	}
}
