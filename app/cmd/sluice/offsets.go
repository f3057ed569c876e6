package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"sluice/app/internal/operate"
)

const placeHelp = "an offset, an RFC 3339 time, first or end"

func newOffsetsCommand() *cobra.Command {
	return commandGroup("offsets", "Read, set or hand over the stored positions",
		newOffsetsGetCommand(), newOffsetsSetCommand(), newOffsetsImportCommand(), newOffsetsExportCommand())
}

// commandGroup fails for an unknown subcommand, where cobra would print the help and succeed.
func commandGroup(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

func newOffsetsGetCommand() *cobra.Command {
	var remote remoteFlags
	var partition string
	cmd := &cobra.Command{
		Use:     "get PIPELINE",
		Short:   "Show the next offset that each partition will read",
		Example: "  sluice offsets get orders",
		Args:    onePipeline,
		RunE: func(cmd *cobra.Command, args []string) error {
			return ask(cmd, &remote, request{path: apiPrefix + "offsets", query: selectionQuery(args[0], partition)}, func(w io.Writer, all operate.Offsets) {
				rows := [][]string{{"PARTITION", "POSITION", "END"}}
				for _, p := range all.Partitions {
					rows = append(rows, []string{p.Name, numberCell(p.Position), numberCell(p.End)})
				}
				printTable(w, "", rows)
			})
		},
	}
	remote.register(cmd)
	cmd.Flags().StringVar(&partition, "partition", "", "only this `stream` or TOPIC-N")
	return cmd
}

func newOffsetsSetCommand() *cobra.Command {
	var remote remoteFlags
	var move operate.Move
	cmd := &cobra.Command{
		Use:   "set PIPELINE --to OFFSET|TIME",
		Short: "Move one partition",
		Long: `Set the next offset that a partition will read, whether it runs or not. Moving back delivers
records again, with the same event ids. Moving forward leaves records out.`,
		Example: `  sluice offsets set orders --partition orders --to 1500
  sluice offsets set clicks --partition clicks-2 --to 2026-05-01T13:00:00Z`,
		Args: onePipeline,
		RunE: func(cmd *cobra.Command, args []string) error {
			move.Pipeline = args[0]
			return ask(cmd, &remote, request{path: apiPrefix + "offsets", body: move}, func(w io.Writer, all operate.Offsets) {
				for _, p := range all.Partitions {
					fmt.Fprintf(w, "%s: moved from %s to %s\n", inert(p.Name), cmp.Or(numberCell(p.Previous), "no position"), numberCell(p.Position))
				}
			})
		},
	}
	remote.register(cmd)
	cmd.Flags().StringVar(&move.Partition, "partition", "", "the `stream` or TOPIC-N, if there are several")
	cmd.Flags().StringVar(&move.To, "to", "", "the `place`: "+placeHelp)
	cobra.CheckErr(cmd.MarkFlagRequired("to"))
	return cmd
}
