package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"sluice/app/internal/operate"
	"sluice/app/internal/pipeline"
)

func newSkipCommand() *cobra.Command {
	var remote remoteFlags
	var what operate.Selection
	cmd := &cobra.Command{
		Use:   "skip PIPELINE",
		Short: "Pass the bad record that stops a partition",
		Long: `Pass the one bad record that stops a partition. It is not delivered, and stays in the source;
"sluice peek" shows it first. A good record is never skipped.`,
		Example: `  sluice skip orders
  sluice skip clicks --partition clicks-2`,
		Args: onePipeline,
		RunE: func(cmd *cobra.Command, args []string) error {
			what.Pipeline = args[0]
			return ask(cmd, &remote, request{path: apiPrefix + "skip", body: what}, func(w io.Writer, bad pipeline.BadRecord) {
				fmt.Fprintf(w, "skipping offset %d of %s\n", bad.Offset, inert(bad.Partition))
			})
		},
	}
	remote.register(cmd)
	cmd.Flags().StringVar(&what.Partition, "partition", "", "the `stream` or TOPIC-N, if several are stopped")
	return cmd
}
