package main

import (
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"sluice/app/internal/operate"
)

const nothingThere = "No record is there. To see earlier ones, use --from."

func registerLook(cmd *cobra.Command, look *operate.Look) {
	cmd.Flags().StringVar(&look.Partition, "partition", "", "only this `stream` or TOPIC-N")
	cmd.Flags().StringVar(&look.From, "from", "", "the `place` to read from, if not the position: "+placeHelp)
	cmd.Flags().IntVarP(&look.Count, "count", "n", 10, "how many records, up to 1000")
}

func newPeekCommand() *cobra.Command {
	var remote remoteFlags
	var look operate.Look
	cmd := &cobra.Command{
		Use:   "peek PIPELINE",
		Short: "Show the next records of the source, moving nothing",
		Long: `Show records as the source gives them, from the stored position or from --from. Partitions that
a bad record stops come first, so the first record shown is that one.`,
		Example: `  sluice peek orders -n 1
  sluice peek clicks --partition clicks-2 --from 1500 -o json`,
		Args: onePipeline,
		RunE: func(cmd *cobra.Command, args []string) error {
			query := selectionQuery(args[0], look.Partition)
			query.Set("from", look.From)
			query.Set("count", strconv.Itoa(look.Count))
			return ask(cmd, &remote, request{path: apiPrefix + "peek", query: query}, func(w io.Writer, found operate.Records) {
				if len(found.Records) == 0 {
					fmt.Fprintln(w, nothingThere)
				}
				for _, r := range found.Records {
					printRecord(w, r)
				}
			})
		},
	}
	remote.register(cmd)
	registerLook(cmd, &look)
	return cmd
}
