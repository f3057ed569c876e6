package pipeline

import (
	"context"
	"fmt"
	"math"
	"slices"

	"golang.org/x/sync/semaphore"

	"sluice/app/internal/record"
	"sluice/components/buffers"
	"sluice/components/commit"
)

// maxTogetherBytes leaves room for a lane's ledger in a call of 4 MiB, which is daprd's default limit.
const maxTogetherBytes = 3 << 20

// callTrailerBytes is room for the position and ETags that a store packs after the records.
const callTrailerBytes = 2 << 10

// Effects is what one commit writes, all or none.
type Effects struct {
	// Records are packed by commit.AppendRecord, and Topics are those that they go to.
	Records []byte
	Topics  []commit.Topic
	// Position is empty until something has been read.
	Position record.Position

	room        int
	lender      *semaphore.Weighted // nil unless the room is a loan from the Budget
	tally       Tally
	afterCommit []func()
	putAside    func(*record.Record, *Effects) error
}

// Glancer is a State that can answer without asking the brokers.
type Glancer interface {
	// Glance is Get, but its answer may be out of date.
	Glance(ctx context.Context, key string) ([]byte, error)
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
	e.add(r, size)
	return nil
}

// Set stores a value under a key of the lane's State, or deletes the key if value is nil. It gives
// ErrFull or a BadRecordError.
func (e *Effects) Set(key, value []byte) error {
	if len(key) > commit.MaxOwnKeyBytes || len(value) > commit.MaxValueBytes {
		return &BadRecordError{fmt.Errorf("its state has a key of %d bytes and a value of %d, and the limits are %d and %d; store less",
			len(key), len(value), commit.MaxOwnKeyBytes, commit.MaxValueBytes)}
	}
	if len(e.Records)+len(key)+len(value) > e.room && len(e.Records) > 0 {
		return ErrFull
	}
	e.set(key, value)
	return nil
}

func (e *Effects) set(key, value []byte) {
	r := commit.Record{Topic: commit.StateTopic, Key: key, Value: value}
	e.add(&r, r.Size())
}

// add takes a small buffer first, and then one for all the room.
func (e *Effects) add(r *commit.Record, recordSize int) {
	if needed := len(e.Records) + recordSize + callTrailerBytes; needed > cap(e.Records) {
		size := minCommitBytes
		if needed > size {
			size = max(needed+needed/8, min(e.room, maxCommitBytes)+callTrailerBytes)
		}
		e.Records = buffers.Move(e.Records, size)
	}
	e.Records = commit.AppendRecord(e.Records, r)
}

// PutAside treats a record of a Worker's own making, such as a timer's, as a bad one. Its error is
// ErrFull or stops the lane.
func (e *Effects) PutAside(bad *record.Record) error { return e.putAside(bad, e) }

// Together keeps all that add publishes and sets, or none of it.
func (e *Effects) Together(add func() error) error {
	room, records, topics, tally := e.room, len(e.Records), len(e.Topics), e.tally
	e.room = math.MaxInt
	err := add()
	e.room = room
	switch size := len(e.Records) - records; {
	case err != nil:
	case size > maxTogetherBytes:
		err = &BadRecordError{fmt.Errorf("its effects come to %d bytes, and one commit takes %d; make fewer or smaller ones", size, maxTogetherBytes)}
	case size > 0 && records > 0 && len(e.Records) > room:
		err = ErrFull
	}
	if err != nil {
		e.Records, e.Topics, e.tally = e.Records[:records], e.Topics[:topics], tally
	}
	return err
}

// AfterCommit has the loop call do once these effects hold. After a failure it is never called.
func (e *Effects) AfterCommit(do func()) { e.afterCommit = append(e.afterCommit, do) }

// NewEffects makes empty effects with room for about that many bytes.
func NewEffects(room int) *Effects { return &Effects{room: room} }

// Topics numbers the topics of one lane, and remembers the limits that refused commits taught it.
type Topics struct {
	all    []*Topic
	byName map[commit.Topic]*Topic
}

// Add gives a topic its number, the same each time.
func (t *Topics) Add(topic commit.Topic) *Topic {
	if t.byName == nil {
		t.byName = map[commit.Topic]*Topic{}
	}
	if t.byName[topic] == nil {
		added := &Topic{Topic: topic, Limit: commit.MaxRecordBytes}
		added.Index = len(t.all)
		t.all, t.byName[topic] = append(t.all, added), added
	}
	return t.byName[topic]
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
