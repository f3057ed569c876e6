package main

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"sluice/app/internal/config"
)

// resourceFlags say which resources a command reads.
type resourceFlags struct {
	paths []string
	appID string
}

func (f *resourceFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.paths, "resources-path", []string{"./components"}, "`folder` of Component and Pipeline YAML files; may be repeated")
	cmd.Flags().StringVar(&f.appID, "app-id", cmp.Or(os.Getenv("APP_ID"), "sluice"), "Dapr app `id`, which decides the Components in scope; also read from APP_ID")
}

func (f *resourceFlags) load() (*config.Resources, error) { return config.Load(f.paths, f.appID) }
