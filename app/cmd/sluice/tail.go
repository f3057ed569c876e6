package main

import (
	"bytes"
	"fmt"

	"github.com/spf13/cobra"

	"sluice/app/internal/operate"
)

func newTailCommand() *cobra.Command {
	var remote remoteFlags
	var partition string
	var count uint
	cmd := &cobra.Command{
		Use:   "tail PIPELINE",
		Short: "Watch records as the sink takes them",
		Long: `Watch the records that one replica hands to the sink, after the transforms. It never slows the
pipeline: beyond 500 a second, or what the reader takes, records are left out and counted on
standard error. As JSON, each record is one line.`,
		Example: `  sluice tail orders
  sluice tail orders -n 100 -o json | jq .value.text`,
		Args: onePipeline,
		RunE: func(cmd *cobra.Command, args []string) error {
			var shown uint
			r := request{path: apiPrefix + "tail", query: selectionQuery(args[0], partition)}
			err := followLines(cmd.Context(), &remote, r, func(event operate.TailEvent) (more bool, err error) {
				switch {
				case event.Notice != "":
					fmt.Fprintln(cmd.ErrOrStderr(), inert(event.Notice))
				case event.Record == nil:
					fmt.Fprintf(cmd.ErrOrStderr(), "(%d records left out)\n", event.Dropped)
				case remote.wantsJSON():
					shown, err = shown+1, printJSON(cmd.OutOrStdout(), event.Record, "")
				default:
					var text bytes.Buffer
					printRecord(&text, *event.Record)
					shown++
					_, err = text.WriteTo(cmd.OutOrStdout())
				}
				return count == 0 || shown < count, err
			})
			if cmd.Context().Err() != nil {
				return nil //nolint:nilerr // Ctrl-C is how a tail ends.
			}
			return err
		},
	}
	remote.register(cmd)
	cmd.Flags().StringVar(&partition, "partition", "", "only this `stream` or TOPIC-N")
	cmd.Flags().UintVarP(&count, "count", "n", 0, "exit after this many records")
	return cmd
}
