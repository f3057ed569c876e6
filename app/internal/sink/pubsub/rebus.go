package pubsub

import (
	"bytes"
	"context"

	"sluice/app/internal/config"
	"sluice/app/internal/format/rebus"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/components/commit"
)

// asRebus fills in a record that is bound for a topic.
func (s *Sink) asRebus(r *record.Record, to *pipeline.Topic, out *commit.Record) (err error) {
	out.Key, out.Value, out.Headers, err = s.rebus.Write(r, rebus.Envelope{Published: !config.IsQueue(to.Name)})
	// A kafka-key header is a key too. Records that are keyed only by their ids stay in order.
	if s.byKey && !bytes.Equal(out.Key, rebus.ID(out.Headers)) {
		out.Partition = commit.ByKey
	}
	return err
}

// ErrorQueue is a DeadLetter whose letters Rebus's tools can read and return.
type ErrorQueue struct {
	letters *DeadLetter
	writer  *rebus.Writer
	reads   func(topic string) bool
	// own is the first queue that the source lists, or empty.
	own string
}

// NewErrorQueue takes the source whose records the letters are.
func NewErrorQueue(letters *DeadLetter, source *config.Kafka) *ErrorQueue {
	return &ErrorQueue{letters: letters, writer: rebus.NewWriter(rebus.Options{}), reads: source.Matcher(), own: source.Queue()}
}

// Write implements pipeline.Sink.
func (q *ErrorQueue) Write(ctx context.Context, records []record.Record, effects *pipeline.Effects) (int, error) {
	for i, bad := range records {
		// Returned to an event's topic, a message would reach every subscriber again.
		queue := bad.Origin.Name
		if q.own != "" && (!config.IsQueue(queue) || !q.reads(queue)) {
			queue = q.own
		}
		if _, err := q.letters.Write(ctx, []record.Record{q.writer.Letter(bad, queue)}, effects); err != nil {
			return i, err
		}
	}
	return len(records), nil
}
