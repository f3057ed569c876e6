package effect

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"sluice/app/internal/config"
	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/app/internal/sink/function/bytype"
	"sluice/components/commit"
	"sluice/components/kafkaconf"
)

// maxTopics keeps a function that names a topic after each event from filling the cluster.
const maxTopics = 1000

// Settings are the same for all lanes of a pipeline.
type Settings struct {
	// Source is that of the events that effects make.
	Source string
	// Output is nil if no message may be written.
	Output *config.FunctionOutput
	// Reserved topics are sluice's own.
	Reserved []string
	// Sagas says that the Key of each Cause is the id of its saga.
	Sagas bool
	// Fleeting says that a lane does not outlive its replica, and so may keep no timer.
	Fleeting bool
	// Relay, if set, is the topic through which a Fleeting lane hands deferred messages to another.
	Relay *commit.Topic
	// Vet may be nil. It is asked before a lane first writes to a topic, and its error refuses the message.
	Vet func(topic string) error
	// ReadsRebus says that the events were Rebus messages.
	ReadsRebus bool
}

// Cause is the event that effects come from.
type Cause struct {
	// Event is nil for effects that begin a conversation.
	Event   cloudevent.Event
	Key     []byte
	Headers []record.Header
	// Salt makes ids differ where Event does not.
	Salt string
	// Alarm is set if the event is that of a timer or a redelivery.
	Alarm *Alarm
	entry string // Alarm's
}

// Lane applies the effects of one session, in one goroutine. Its errors are pipeline.ErrFull, a
// pipeline.BadRecordError if the document is at fault, and otherwise end the session. A method that
// fails has changed nothing.
type Lane struct {
	settings *Settings
	session  *pipeline.Session
	store    *store // nil if the lane can keep nothing
	queues   bytype.Map[string]
	topics   map[string]*pipeline.Topic
	format   Format
	checker  *cloudevent.Encoder
}

// Open loads the lane's sagas and timers.
func Open(ctx context.Context, settings *Settings, session *pipeline.Session) (_ *Lane, err error) {
	l := &Lane{
		settings: settings, session: session, queues: bytype.Map[string]{}, topics: map[string]*pipeline.Topic{},
		checker: cloudevent.NewEncoder(cloudevent.Options{}),
	}
	if output := settings.Output; output != nil {
		if l.format = Formats[output.Format](output); output.Topic != "" {
			l.queues["*"] = output.Topic
		}
		maps.Copy(l.queues, output.Routes)
	}
	if session.State != nil && !settings.Fleeting {
		l.store, err = loadStore(ctx, session.State)
	}
	return l, err
}

// KeepsTimers reports whether anything may be put off.
func (l *Lane) KeepsTimers() bool { return l.store != nil }

// Saga gives a saga's state, which is nil until the function sets one.
func (l *Lane) Saga(ctx context.Context, id []byte) (state json.RawMessage, open bool, err error) {
	entry, err := l.store.get(ctx, SagaKey(string(id)))
	if entry == nil {
		return nil, false, err
	}
	return entry.State, true, nil
}

// Apply adds all that a document asks for, and ends the cause's alarm. With sagas, it opens the cause's.
func (l *Lane) Apply(ctx context.Context, effects *pipeline.Effects, cause *Cause, document *Document) error {
	return l.change(ctx, effects, cause, func(c *change) error { return c.apply(document) })
}

// Dismiss ends the cause's alarm, and does nothing else.
func (l *Lane) Dismiss(ctx context.Context, effects *pipeline.Effects, cause *Cause) error {
	return l.change(ctx, effects, cause, func(*change) error { return nil })
}

// Postpone has an event come again after a delay.
func (l *Lane) Postpone(ctx context.Context, effects *pipeline.Effects, cause *Cause, again *Redelivery, delay time.Duration) error {
	return l.change(ctx, effects, cause, func(c *change) error {
		due, _ := When{After: delay.String()}.due(c.now) // a duration's own text parses
		return c.later(Alarm{Due: due, Key: cause.Key, Headers: cause.Headers, Redelivery: again})
	})
}

// Abandon ends the cause's alarm as a bad record.
func (l *Lane) Abandon(ctx context.Context, effects *pipeline.Effects, cause *Cause, fault error) error {
	letter := l.Letter(cause)
	if l.session.StopsAtBadRecord {
		// The position has passed a redelivered record, so under its own name it could not be skipped.
		letter.Partition, letter.Offset, letter.Stamp = l.timerPartition(), cause.Alarm.Due, cause.Alarm.ID
	}
	return l.change(ctx, effects, cause, func(*change) error { return effects.PutAside(letter.record(fault)) })
}

func (l *Lane) timerPartition() string { return l.session.Lane + "-timers" }

// Letter gives what deadLetter would get for a cause that has an alarm.
func (l *Lane) Letter(cause *Cause) Letter {
	if again := cause.Alarm.Redelivery; again != nil {
		return again.Letter
	}
	return Letter{
		Name: "timers", Partition: l.timerPartition(), URI: l.settings.Source, Offset: cause.Alarm.Due, Stamp: cause.Alarm.ID,
		Time: cause.Alarm.Due, Key: cause.Key, Value: cause.Event, ContentType: structured, Headers: cause.Headers,
	}
}

func (l *Lane) publish(effects *pipeline.Effects, m *Message, now time.Time) error {
	to, err := l.topic(m.Topic)
	if err != nil {
		return err
	}
	out := commit.Record{Partition: commit.ByKey, Time: now.UnixMilli()}
	format := l.format
	if m.Intent == Forwarded && l.settings.Output.Format != config.FormatRebus {
		format = newRebusFormat(l.settings.Output)
	}
	if out.Key, out.Value, out.Headers, err = format.Encode(m); err != nil {
		return err
	}
	if out.Key == nil {
		// Those of one lane stay together, and so in order.
		out.Partition = int32(crc32.ChecksumIEEE([]byte(l.session.Scope)) & math.MaxInt32)
	}
	return effects.Publish(to, &out)
}

func (l *Lane) topic(name string) (*pipeline.Topic, error) {
	output := l.settings.Output
	switch known := l.topics[name]; {
	case known != nil:
		return known, nil
	case output == nil:
		return nil, fmt.Errorf("the pipeline has no way to write to topic %q; set sink.function.output", name)
	case !kafkaconf.ValidTopic(name):
		return nil, fmt.Errorf("%.300q is not valid: %s", name, kafkaconf.TopicRule)
	case strings.HasPrefix(name, "__") || slices.Contains(l.settings.Reserved, name):
		return nil, fmt.Errorf("topic %q belongs to Kafka or to sluice; choose another", name)
	case len(l.topics) == maxTopics:
		return nil, fmt.Errorf("topic %q is one more than the %d that a partition may write to; use fewer", name, maxTopics)
	}
	if vet := l.settings.Vet; vet != nil {
		if err := vet(name); err != nil {
			return nil, err
		}
	}
	create := output.CreateTopic
	l.topics[name] = l.session.Topics.Add(commit.Topic{
		Component: output.Component, Name: name,
		Create: !create.Disabled, Partitions: int32(create.Partitions), ReplicationFactor: int16(create.ReplicationFactor),
	})
	return l.topics[name], nil
}
