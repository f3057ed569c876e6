package main

import (
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"sluice/app/internal/operate"
)

func newStatusCommand() *cobra.Command {
	var remote remoteFlags
	cmd := &cobra.Command{
		Use:   "status [PIPELINE]",
		Short: "Show each partition's owner, position, lag and errors",
		Long: `Show, through any replica, each partition's state, owner, position (the next offset to read), lag,
the age of its oldest waiting record, what it waits on and its last error.`,
		Example: `  sluice status
  sluice status orders -o json --server https://sluice.example.com --token-file token`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return ask(cmd, &remote, request{path: apiPrefix + "status", query: url.Values{"pipeline": args}}, printStatus)
		},
	}
	remote.register(cmd)
	return cmd
}

func printStatus(w io.Writer, status operate.Status) {
	for _, problem := range status.Problems {
		fmt.Fprintf(w, "The latest change to %s is not running: %s\n\n", inert(problem.Origin), inertLines(problem.Error))
	}
	if len(status.Pipelines) == 0 {
		fmt.Fprintln(w, "There is no pipeline.")
	}
	for i, p := range status.Pipelines {
		if i > 0 {
			fmt.Fprintln(w)
		}
		printPipeline(w, p, status.Time)
	}
}

func printPipeline(w io.Writer, p operate.Pipeline, now time.Time) {
	fmt.Fprintln(w, inert(fmt.Sprintf("%s: %s (%s to %s, %s, from %s); %s, %d bad",
		p.Name, p.State, p.Source, p.Sink, p.Guarantee, p.Origin, counted(p.Records, "record"), p.BadRecords)))
	rows := [][]string{{"PARTITION", "STATE", "OWNER", "POSITION", "LAG", "OLDEST", "WAITS ON"}}
	var notes []string
	if p.Error != "" {
		notes = append(notes, "error: "+p.Error)
	}
	// A broker's outage gives every partition the same error.
	told := map[string]bool{p.Error: true, "": true}
	for _, row := range p.Partitions {
		oldest := ""
		if row.OldestWaitingSeconds != nil {
			oldest = ageText(time.Duration(*row.OldestWaitingSeconds * float64(time.Second)))
		}
		rows = append(rows, []string{row.Name, string(row.State), row.Owner, numberCell(row.Position), numberCell(row.Lag), oldest, string(row.WaitsOn)})
		if !told[row.Error] {
			notes, told[row.Error] = append(notes, row.Name+": "+row.Error), true
		}
	}
	for _, row := range p.Partitions {
		if !told[row.LastError] {
			notes, told[row.LastError] = append(notes, fmt.Sprintf("%s, last error %s ago: %s", row.Name, ageText(now.Sub(row.LastErrorAt)), row.LastError)), true
		}
	}
	for _, unknown := range p.Unknown {
		notes = append(notes, "could not learn "+unknown)
	}
	if len(p.Partitions) > 0 {
		printTable(w, "  ", rows)
	}
	for _, note := range notes {
		fmt.Fprintln(w, " ", inertLines(note))
	}
}

func ageText(age time.Duration) string {
	if age < time.Second {
		return max(age, 0).Round(time.Millisecond).String()
	}
	return age.Round(time.Second).String()
}
