package main

import "github.com/spf13/cobra"

func sagaCommands() []*cobra.Command { return nil }
