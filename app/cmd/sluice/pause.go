package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"sluice/app/internal/operate"
)

func newPauseCommand() *cobra.Command {
	return withPauses("pause", &cobra.Command{
		Use:   "pause PIPELINE",
		Short: "Pause a pipeline or one partition",
		Long: `Pause a pipeline, or one partition, in every replica and across restarts. What has been read is
committed first. Other replicas follow within a second or two.`,
		Example: `  sluice pause orders
  sluice pause clicks --partition clicks-2`,
	})
}

func newResumeCommand() *cobra.Command {
	return withPauses("resume", &cobra.Command{
		Use:   "resume PIPELINE",
		Short: "Resume a pipeline or one partition",
		Long: `Resume one partition, or a pipeline with all its partitions. Partitions that have stopped or are
waiting out an outage are tried again at once.`,
		Example: `  sluice resume orders
  sluice resume clicks --partition clicks-2`,
	})
}

func withPauses(route string, cmd *cobra.Command) *cobra.Command {
	var remote remoteFlags
	var what operate.Selection
	cmd.Args = onePipeline
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		what.Pipeline = args[0]
		return ask(cmd, &remote, request{path: apiPrefix + route, body: what}, printPauses)
	}
	remote.register(cmd)
	cmd.Flags().StringVar(&what.Partition, "partition", "", "only this `stream` or TOPIC-N")
	return cmd
}

func printPauses(w io.Writer, p operate.Pauses) {
	state := "resumed"
	if p.Paused {
		state = "paused"
	} else if len(p.PausedPartitions) > 0 {
		state = "paused only in " + strings.Join(p.PausedPartitions, ", ")
	}
	fmt.Fprintln(w, inert(p.Pipeline+": "+state))
}
