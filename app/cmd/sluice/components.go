package main

import (
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"sluice/components/kafkatxn"
	"sluice/components/pluggable"
)

func newComponentsCommand() *cobra.Command {
	var linger time.Duration
	cmd := &cobra.Command{
		Use:   "components",
		Short: "Serve state.kafka-txn and pubsub.kafka-txn to daprd",
		Long: `Serve the Dapr component types state.kafka-txn and pubsub.kafka-txn to one daprd.

Start it before daprd, as the same user or in the same group. It needs no settings:
daprd sends the metadata of each Component.

The socket is kafka-txn.sock in the folder that DAPR_COMPONENTS_SOCKETS_FOLDER or
DAPR_COMPONENT_SOCKETS_FOLDER names, else in /tmp/dapr-components-sockets.

After SIGTERM it goes on serving until daprd hangs up, so that the app can drain.`,
		Example: `  sluice components &
  dapr run --app-id orders --resources-path resources -- ./orders`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			host := kafkatxn.NewHost(slog.Default())
			return pluggable.Server{
				NewStore:  func() pluggable.Store { return kafkatxn.NewStore(host) },
				NewPubSub: func() pluggable.PubSub { return kafkatxn.NewPubSub(host) },
				Log:       slog.Default(),
				Linger:    linger,
			}.Serve(cmd.Context(), pluggable.SocketPath("kafka-txn"))
		},
	}
	cmd.Flags().DurationVar(&linger, "linger", 10*time.Second, "longest wait for daprd to hang up after SIGTERM")
	return cmd
}
