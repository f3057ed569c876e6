package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"sluice/app/internal/operate"
)

func newReplayCommand() *cobra.Command {
	var remote remoteFlags
	var replay operate.Replay
	cmd := &cobra.Command{
		Use:   "replay PIPELINE --from OFFSET|TIME --topic TOPIC",
		Short: "Send a stretch of the source to another topic",
		Long: `Send the records from --from until just before --to through the pipeline's transforms into a
topic, with their original event ids. The pipeline runs on undisturbed.

A replay has a position of its own for each --from and --topic. If it is interrupted, repeat the
command: it goes on where it ended and, with the kafka-txn components, sends no record twice.`,
		Example: `  sluice replay orders --from 2026-05-01T13:00:00Z --to 2026-05-01T14:00:00Z --topic orders.audit
  sluice replay clicks --partition clicks-2 --from 1500 --to 1600 --topic scratch`,
		Args: onePipeline,
		RunE: func(cmd *cobra.Command, args []string) error {
			replay.Pipeline = args[0]
			return followJob(cmd, &remote, request{path: apiPrefix + "replay", body: replay}, "replaying", func(last operate.Progress) string {
				return replaySummary(last, replay.Topic)
			})
		},
	}
	remote.register(cmd)
	cmd.Flags().StringVar(&replay.Partition, "partition", "", "only this `stream` or TOPIC-N")
	cmd.Flags().StringVar(&replay.From, "from", "", "the `place` to begin at: "+placeHelp)
	cmd.Flags().StringVar(&replay.To, "to", "end", "the `place` to end before")
	cmd.Flags().StringVar(&replay.Topic, "topic", "", "the topic, which is created if it is missing")
	cmd.Flags().StringVar(&replay.Component, "component", "", "the pubsub Component's `name`, if not the one that the pipeline uses")
	cmd.Flags().BoolVar(&replay.SkipBadRecords, "skip-bad-records", false, "count bad records and go on, where the replay would stop")
	cobra.CheckErr(cmd.MarkFlagRequired("from"))
	cobra.CheckErr(cmd.MarkFlagRequired("topic"))
	return cmd
}

func replaySummary(last operate.Progress, topic string) string {
	switch {
	case last.Total == 0:
		return "nothing was sent: the source holds no record from --from until --to"
	case last.Records+last.BadRecords == 0:
		return "nothing was left to send: this replay has run before, or the stretch holds no record that the pipeline keeps"
	}
	return fmt.Sprintf("replayed %s into %s, and skipped %s", counted(last.Records, "record"), inert(topic), counted(last.BadRecords, "bad one"))
}
