package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// completePipelines has the shell offer names to each command whose first argument is a PIPELINE.
func completePipelines(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		completePipelines(child)
	}
	if usage := strings.Fields(cmd.Use); len(usage) > 1 && strings.Contains(usage[1], "PIPELINE") && cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = pipelineNames
	}
}

// pipelineNames reads the resources folder, so that a key press never waits for a server.
func pipelineNames(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var folder resourceFlags
	folder.register(&cobra.Command{}) // for the defaults
	if paths, err := cmd.Flags().GetStringArray("resources-path"); err == nil {
		folder.paths = paths
	}
	var names []string
	if resources, err := folder.load(); err == nil {
		for _, outline := range resources.Outlines {
			names = append(names, outline.Name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveNoFileComp
}
