package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"sluice/app/internal/config"
	"sluice/app/internal/scaffold"
)

func setupCommands() []*cobra.Command { return []*cobra.Command{newInitCommand(), newSchemaCommand()} }

func newInitCommand() *cobra.Command {
	var project scaffold.Project
	var output outputFormat
	cmd := &cobra.Command{
		Use:   "init [FOLDER]",
		Short: "Write a working folder for a bridge from RabbitMQ to Kafka",
		Long: `Write components/ with a Pipeline and its two Components, dapr.yaml for "dapr run -f .", and
the JSON Schema that the Pipeline names for editors. FOLDER is the current one unless given.

It never overwrites: if one of its files exists, it writes none. With --username, the
Pipeline takes its password from the environment variable RABBITMQ_PASSWORD.`,
		Example: `  sluice init shop && cd shop && sluice check --connect && sluice run
  sluice init --rabbitmq mq:5552 --username sluice --stream orders --stream refunds --brokers kafka:9092`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			dir := "."
			if len(args) == 1 {
				dir = args[0]
			}
			if project.Command, err = ownCommand(); err != nil {
				return err
			}
			files, err := project.Write(dir)
			if err != nil {
				return err
			}
			return printAs(output, cmd, map[string][]string{"files": files}, func(out io.Writer) error {
				_, err := fmt.Fprintf(out, "wrote %s\nNext, in that folder: sluice check --connect, then sluice run\n", strings.Join(files, "\nwrote "))
				return err
			})
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&project.Name, "name", "", "the pipeline's `NAME` (default the first stream's)")
	flags.StringVar(&project.RabbitMQ, "rabbitmq", "localhost:5552", "RabbitMQ's stream `HOST:PORT`")
	flags.StringVar(&project.VHost, "vhost", "/", "the virtual host's `NAME`")
	flags.StringVar(&project.Username, "username", "", "log in to RabbitMQ as `USER` (default guest)")
	flags.StringSliceVar(&project.Streams, "stream", nil, "a `STREAM` to read; may be repeated (default orders)")
	flags.StringSliceVar(&project.SuperStreams, "super-stream", nil, "a super `STREAM` to read; may be repeated")
	flags.StringVar(&project.Brokers, "brokers", "localhost:9092", "Kafka's `HOST:PORT`, with commas between several")
	flags.StringVar(&project.Topic, "topic", "$source", "the `TOPIC` to write; $source stands for the stream")
	flags.StringVar(&project.StateTopic, "state-topic", "sluice-state", "the `TOPIC` that holds positions")
	registerOutput(cmd, &output)
	return cmd
}

// ownCommand is how another program starts this one.
func ownCommand() (string, error) {
	if os.Args[0] == "sluice" { // it was found on PATH
		return "sluice", nil
	}
	return os.Executable()
}

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of a Pipeline, for editors",
		Example: `  sluice schema > pipeline.schema.json
  # Then begin a Pipeline's file with: # yaml-language-server: $schema=../pipeline.schema.json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			text, err := config.JSONSchema()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(text)
			}
			return err
		},
	}
}
