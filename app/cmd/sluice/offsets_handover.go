package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"

	"github.com/spf13/cobra"

	"sluice/app/internal/connect"
	"sluice/app/internal/draft"
	"sluice/app/internal/operate"
)

const connectFlagHelp = "`URL` of Kafka Connect; SLUICE_CONNECT_LOGIN may hold user:password for it"

func connectClient(address string) (*connect.Client, error) {
	return connect.NewClient(address, os.Getenv("SLUICE_CONNECT_LOGIN"))
}

func startHandovers(_ context.Context, a *app) (func(), error) {
	a.server.HandleHandovers()
	return nil, nil
}

func newOffsetsImportCommand() *cobra.Command {
	return withHandover("import", &cobra.Command{
		Use:   "import PIPELINE (--connect URL | --group GROUP)",
		Short: "Take the positions of a Kafka Connect connector or a consumer group",
		Long: `Have a pipeline go on where a connector or a consumer group left off. The connector must be STOPPED,
the group must have no other program in it, and the pipeline must be paused or stopped. To have it
paused before it moves a record, see --pause-new of "sluice run".`,
		Example: `  sluice offsets import orders --connect http://connect:8083 --dry-run
  sluice offsets import copy --group copy-datastream`,
	})
}

func newOffsetsExportCommand() *cobra.Command {
	return withHandover("export", &cobra.Command{
		Use:   "export PIPELINE (--connect URL | --group GROUP)",
		Short: "Give the positions to a Kafka Connect connector or a consumer group",
		Long: `Have a connector or a consumer group go on where a pipeline left off. The pipeline must be paused or
stopped, the connector must be STOPPED, and the group must have no other program in it. It waits for
each replica's last commit.`,
		Example: "  sluice offsets export orders --connect http://connect:8083",
	})
}

// handoverFlags name both sides.
type handoverFlags struct {
	remoteFlags
	operate.Handover
	connect, connector string
}

func withHandover(direction string, cmd *cobra.Command) *cobra.Command {
	var flags handoverFlags
	cmd.Args = onePipeline
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		flags.Pipeline, flags.connector = draft.PipelineName(args[0]), cmp.Or(flags.connector, args[0])
		handed, err := flags.handOver(cmd.Context(), direction)
		if err != nil {
			return err
		}
		return printAs(flags.output, cmd, handed, func(w io.Writer) error { return printHanded(w, handed) })
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.connect, "connect", "", connectFlagHelp)
	cmd.Flags().StringVar(&flags.connector, "connector", "", "the connector's `name` there; by default the pipeline's")
	cmd.Flags().StringVar(&flags.Group, "group", "", "a consumer `group` on the source's cluster, such as a datastream's")
	cmd.Flags().BoolVar(&flags.Rewind, "rewind", false, "let the side that takes over move back, and so deliver records again")
	cmd.Flags().BoolVar(&flags.DryRun, "dry-run", false, "make every check and show the result, but change nothing")
	cmd.MarkFlagsOneRequired("connect", "group")
	cmd.MarkFlagsMutuallyExclusive("connect", "group")
	cmd.MarkFlagsMutuallyExclusive("connector", "group")
	return cmd
}

// handOver asks Connect from here, so that a running sluice calls no address that a request names.
func (f *handoverFlags) handOver(ctx context.Context, direction string) (handed operate.Handed, err error) {
	askSluice := func() error {
		return f.call(ctx, request{path: apiPrefix + "offsets/" + direction, body: f.Handover}, &handed)
	}
	if f.Group != "" {
		err = askSluice()
		return handed, err
	}
	client, err := connectClient(f.connect)
	if err != nil {
		return handed, err
	}
	theirs, err := client.AtRest(ctx, f.connector)
	if err != nil {
		return handed, err
	}
	f.Group, f.Theirs = theirs.Group, theirs.Next
	if err := askSluice(); err != nil {
		return handed, err
	}
	if direction == "export" && theirs.Group == "" && !f.DryRun {
		moves := map[string]int64{}
		for _, row := range handed.Partitions {
			if row.Position != nil {
				moves[row.Name] = *row.Position
			}
		}
		if err := client.Move(ctx, f.connector, moves); err != nil {
			return handed, err
		}
		maps.Copy(theirs.Next, moves)
	}
	return handed, client.Unchanged(ctx, f.connector, theirs)
}

func printHanded(w io.Writer, handed operate.Handed) error {
	rows := [][]string{{"PARTITION", "FROM", "TO", "END"}}
	for _, p := range handed.Partitions {
		rows = append(rows, []string{p.Name, cmp.Or(numberCell(p.Previous), "none"), cmp.Or(numberCell(p.Position), "unchanged"), numberCell(p.End)})
	}
	printTable(w, "", rows)
	verdict := "Handed over. Resume only the side that took over."
	if handed.DryRun {
		verdict = "This was a dry run, so nothing was changed."
	}
	_, err := fmt.Fprintln(w, verdict)
	return err
}
