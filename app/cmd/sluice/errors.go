package main

import (
	"fmt"
	"io"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"sluice/app/internal/api"
	"sluice/app/internal/operate"
)

func newErrorsCommand() *cobra.Command {
	return commandGroup("errors", "List or redrive dead letters", newErrorsListCommand(), newErrorsRedriveCommand())
}

func newErrorsListCommand() *cobra.Command {
	var remote remoteFlags
	var count int
	cmd := &cobra.Command{
		Use:     "list PIPELINE",
		Short:   "Show a pipeline's newest dead letters",
		Example: "  sluice errors list orders -n 100",
		Args:    onePipeline,
		RunE: func(cmd *cobra.Command, args []string) error {
			return ask(cmd, &remote, request{path: apiPrefix + "errors", query: url.Values{"pipeline": args, "count": {strconv.Itoa(count)}}}, printLetters)
		},
	}
	remote.register(cmd)
	cmd.Flags().IntVarP(&count, "count", "n", 10, "how many letters, up to 1000")
	return cmd
}

func printLetters(w io.Writer, found operate.Letters) {
	if len(found.Letters) == 0 {
		fmt.Fprintln(w, "There is no dead letter.")
	}
	for _, l := range found.Letters {
		printRecord(w, l.Record)
		fmt.Fprintln(w, "  error:", inertLines(l.Error))
		fmt.Fprintf(w, "  letter: offset %d of %s-%d, %s", l.Offset, inert(l.Topic), l.Partition, l.Time.Format(time.RFC3339))
		if l.Truncated {
			fmt.Fprint(w, ", cut to fit")
		}
		if l.Redriven {
			fmt.Fprint(w, ", redriven")
		}
		fmt.Fprintln(w)
	}
}

func newErrorsRedriveCommand() *cobra.Command {
	var remote remoteFlags
	cmd := &cobra.Command{
		Use:   "redrive PIPELINE",
		Short: "Put dead letters through the pipeline again",
		Long: `Put each dead letter that has not been redriven through the pipeline's present transforms and
sink, with its original event id. One that is still bad becomes a new letter, for the next redrive.
A letter that was cut to fit is read from the source again, and is never delivered cut.`,
		Example: "  sluice errors redrive orders",
		Args:    onePipeline,
		RunE: func(cmd *cobra.Command, args []string) error {
			r := request{path: apiPrefix + "errors/redrive", body: api.PipelineName{Pipeline: args[0]}}
			return followJob(cmd, &remote, r, "redriving", func(last operate.Progress) string {
				bad := fmt.Sprintf("%d are still bad, and were", last.BadRecords)
				if last.BadRecords == 1 {
					bad = "1 is still bad, and was"
				}
				return fmt.Sprintf("delivered %s; %s put aside again", counted(last.Records, "letter"), bad)
			})
		},
	}
	remote.register(cmd)
	return cmd
}
