// Command sluice bridges RabbitMQ Streams to Kafka as a Dapr app.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	go boundHeapGrowth()
	ctx, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process without a drain.
	context.AfterFunc(ctx, restoreSignals)
	if err := newRootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	var logging logFlags
	root := &cobra.Command{
		Use:   "sluice",
		Short: "Bridge RabbitMQ Streams to Kafka, exactly once",
		Long: `sluice reads RabbitMQ Streams, wraps each record as a CloudEvent and publishes it to Kafka,
exactly once. It runs as a Dapr app or on its own, from one folder of YAML.`,
		Example: `  sluice check
  echo '{"id":"o-1"}' | sluice send orders --create
  sluice run --until-end`,
		Version:           buildVersion(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return logging.apply(cmd.ErrOrStderr()) },
	}
	logging.register(root)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(newRunCommand(), newComponentsCommand(), newCheckCommand(), newSendCommand(), newVersionCommand(), newImportCommand())
	root.AddCommand(slices.Concat(setupCommands(), operatorCommands(), topicCommands(), sagaCommands())...)
	completePipelines(root)
	return root
}
