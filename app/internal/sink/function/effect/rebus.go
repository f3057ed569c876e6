package effect

import (
	"context"
	"time"

	"sluice/app/internal/config"
	"sluice/app/internal/format/rebus"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

// Forwarded is the intent of a Rebus message that its sender deferred, and that goes on as it came.
const Forwarded Intent = "forward"

type rebusFormat struct{ writer *rebus.Writer }

func newRebusFormat(output *config.FunctionOutput) Format {
	return rebusFormat{rebus.NewWriter(rebus.Options{Queue: output.ReplyTo, Gzip: output.Gzip})}
}

func (f rebusFormat) Encode(m *Message) (key, value []byte, headers []record.Header, err error) {
	r := record.Record{Origin: &nowhere, Key: m.Key, Value: m.Event, ContentType: structured, Headers: m.Headers}
	envelope := rebus.Envelope{Published: m.Intent == Published, Forwarded: m.Intent == Forwarded, Hops: m.Hops}
	if m.Held {
		envelope.DeferredTo = m.Topic
	}
	// A message without a key of its own has its id there, and passes that on to none.
	if !envelope.Forwarded && string(m.Key) == m.Event.Attribute("causationid") {
		r.Key = nil
	}
	return f.writer.Write(&r, envelope)
}

// hops counts the messages that lead to those that the cause sends.
func (c *Cause) hops() int {
	if c.Event == nil {
		return 0
	}
	return rebus.Hops(c.Headers) + 1
}

// Holds reports whether a record's cause is a deferred Rebus message, which is for Hold and no function.
func (l *Lane) Holds(cause *Cause) bool {
	return l.settings.ReadsRebus && cause.Alarm == nil && rebus.IsDeferred(cause.Headers)
}

// Hold is Rebus's timeout manager: it keeps a message until it is due, and then sends it to its recipient.
func (l *Lane) Hold(ctx context.Context, effects *pipeline.Effects, cause *Cause) error {
	return l.change(ctx, effects, cause, func(c *change) error {
		queue, due, err := rebus.Deferral(cause.Headers)
		m := &Message{Intent: Forwarded, Topic: queue, Event: cause.Event, Key: cause.Key, Headers: rebus.Released(cause.Headers)}
		if err == nil {
			_, err = l.topic(queue)
		}
		switch {
		case err != nil:
		case due.After(c.now):
			err = c.later(Alarm{Due: due.Add(time.Millisecond - 1).UnixMilli(), Deferred: m})
		default:
			err = l.publish(effects, m, c.now)
		}
		return refuse("it cannot be deferred", err)
	})
}
