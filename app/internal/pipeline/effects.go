package pipeline

import (
	"fmt"
	"slices"
	"sync"

	"sluice/app/internal/record"
	"sluice/components/commit"
)

// Effects is what one commit writes, all or none.
type Effects struct {
	// Records are packed by commit.AppendRecord, and Topics are those that they go to.
	Records []byte
	Topics  []commit.Topic
	// Position is empty until something has been read.
	Position record.Position

	room int
}

// Topic is where a sink publishes to.
type Topic struct {
	commit.Topic
	// Limit is the largest commit.Record.Size that the topic is known to take.
	Limit int
}

// Publish adds a record for a topic, or gives ErrFull or a BadRecordError.
func (e *Effects) Publish(to *Topic, r *commit.Record) error {
	size := r.Size()
	if size > to.Limit {
		return &BadRecordError{fmt.Errorf("it comes to %d bytes, and topic %q takes %d; raise the topic's max.message.bytes and any limit of the pubsub or sidecar",
			size, to.Name, to.Limit)}
	}
	// A large record goes alone, so that it is the one refused if a call is too large.
	if len(e.Records)+size > e.room && len(e.Records) > 0 {
		return ErrFull
	}
	if !slices.ContainsFunc(e.Topics, func(used commit.Topic) bool { return used.Index == to.Index }) {
		e.Topics = append(e.Topics, to.Topic)
	}
	r.Topic = to.Index
	e.Records = commit.AppendRecord(e.Records, r)
	return nil
}

var spareEffects = sync.Pool{New: func() any { return new(Effects) }}

func newEffects(room int) *Effects {
	e := spareEffects.Get().(*Effects)
	*e = Effects{Records: e.Records[:0], Topics: e.Topics[:0], room: room}
	return e
}

// Topics numbers the topics of one lane, and remembers the limits that refused commits taught it.
type Topics struct{ all []*Topic }

// Add gives a topic its number.
func (t *Topics) Add(topic commit.Topic) *Topic {
	topic.Index = len(t.all)
	t.all = append(t.all, &Topic{Topic: topic, Limit: commit.MaxRecordBytes})
	return t.all[topic.Index]
}

// learn reports whether the limit is news, so that trying again can turn out differently.
func (t *Topics) learn(refusal *commit.TooLargeError) bool {
	if refusal.Topic >= len(t.all) || t.all[refusal.Topic].Limit <= refusal.Limit {
		return false
	}
	t.all[refusal.Topic].Limit = refusal.Limit
	return true
}

func (t *Topics) forgetLimits() {
	for _, topic := range t.all {
		topic.Limit = commit.MaxRecordBytes
	}
}
