package main

import "github.com/spf13/cobra"

func topicCommands() []*cobra.Command { return nil }
