package main

import (
	"context"

	"github.com/spf13/cobra"
)

type brooklinFlags struct{}

func (f *brooklinFlags) register(*cobra.Command) {}

func startBrooklin(context.Context, *app) (func(), error) { return nil, nil }
