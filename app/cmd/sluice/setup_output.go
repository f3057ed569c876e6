package main

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
)

// setupOutput is the -o flag of the commands that need no running sluice.
type setupOutput struct{ json bool }

func (o *setupOutput) register(cmd *cobra.Command) {
	cmd.Flags().VarP(o, "output", "o", "text or json")
}

func (o *setupOutput) String() string { return "text" }
func (o *setupOutput) Type() string   { return "format" }

func (o *setupOutput) Set(format string) error {
	if o.json = strings.EqualFold(format, "json"); !o.json && !strings.EqualFold(format, "text") {
		return errors.New("use text or json")
	}
	return nil
}

func (o *setupOutput) print(cmd *cobra.Command, value any, asText func(io.Writer) error) error {
	if !o.json {
		return asText(cmd.OutOrStdout())
	}
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// withoutControls keeps a broker's text from steering the terminal.
func withoutControls(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
