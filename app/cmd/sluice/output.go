package main

import (
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

// outputFormat is a pflag.Value.
type outputFormat string

func (o *outputFormat) String() string { return string(*o) }
func (*outputFormat) Type() string     { return "format" }

func (o *outputFormat) Set(word string) error {
	if *o = outputFormat(strings.ToLower(word)); *o != "text" && *o != "json" {
		return errors.New("use text or json")
	}
	return nil
}

func registerOutput(cmd *cobra.Command, output *outputFormat) {
	*output = "text"
	cmd.Flags().VarP(output, "output", "o", "text or json")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp)))
}

func printAs(output outputFormat, cmd *cobra.Command, value any, asText func(io.Writer) error) error {
	if output == "json" {
		return printJSON(cmd.OutOrStdout(), value, "  ")
	}
	return asText(cmd.OutOrStdout())
}
