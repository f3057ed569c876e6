package main

import (
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"
)

// logLevel can be changed over Connect's API.
var logLevel slog.LevelVar

type logFlags struct{ level, format string }

func (f *logFlags) register(root *cobra.Command) {
	root.PersistentFlags().StringVar(&f.level, "log-level", "info", "debug, info, warn or error")
	root.PersistentFlags().StringVar(&f.format, "log-format", "text", "text (key=value) or json")
}

func (f *logFlags) apply(out io.Writer) error {
	if logLevel.UnmarshalText([]byte(f.level)) != nil {
		return fmt.Errorf("--log-level is %q; use debug, info, warn or error", f.level)
	}
	options := &slog.HandlerOptions{Level: &logLevel}
	switch strings.ToLower(f.format) {
	case "text":
		slog.SetDefault(slog.New(slog.NewTextHandler(out, options)))
	case "json":
		slog.SetDefault(slog.New(slog.NewJSONHandler(out, options)))
	default:
		return fmt.Errorf("--log-format is %q; use text or json", f.format)
	}
	return nil
}
