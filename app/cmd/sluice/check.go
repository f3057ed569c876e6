package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"
)

func newCheckCommand() *cobra.Command {
	var flags resourceFlags
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Validate a resources folder without connecting",
		Long: `Check reads the Components and Pipelines of a resources folder, as "sluice run" does.

If all is well, it prints each pipeline with its guarantee. Otherwise it prints every
mistake with its file, line, setting and remedy, and exits with status 1.

It connects to nothing and resolves no secretKeyRef, envRef or fileRef, so it needs no
credentials. What those give is validated when the pipelines start.`,
		Example: `  sluice check
  sluice check --resources-path ./dapr --resources-path ./pipelines --app-id bridge`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cmd.SilenceUsage = true
			resources, err := flags.load()
			if err != nil {
				return err
			}
			for _, p := range resources.Outlines {
				guarantee := cmp.Or(p.Guarantee, "guarantee decided at start (its Components are referenced, or not in the folder)")
				if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", p.Name, guarantee); err != nil {
					return err
				}
			}
			return nil
		},
	}
	flags.register(cmd)
	return cmd
}
