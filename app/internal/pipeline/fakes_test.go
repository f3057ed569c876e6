package pipeline_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"maps"
	"math"
	"strconv"
	"sync"
	"time"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/components/commit"
)

// fakeLog is a lane whose position is its offset in decimal. A value of "bad" is a bad record.
type fakeLog struct {
	name string

	mu          sync.Mutex
	values      []string
	first       int  // what retention has left
	startAtEnd  bool // start: next
	heldByOther bool
	age         time.Duration // of a record when it is read
}

func (l *fakeLog) add(values ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.values = append(l.values, values...)
}

func (l *fakeLog) from(offset int) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.values[offset:]
}

func positionAt(offset int) record.Position { return record.Position(strconv.Itoa(offset)) }

func (l *fakeLog) Name() string { return l.name }

func (l *fakeLog) Acquire(ctx context.Context, queued func()) (context.Context, func(), error) {
	if l.heldByOther {
		queued()
		<-ctx.Done()
		return nil, nil, ctx.Err()
	}
	owned, release := context.WithCancel(ctx)
	return owned, release, nil
}

func (l *fakeLog) Start(context.Context) (record.Position, error) {
	if l.startAtEnd {
		return positionAt(len(l.from(0))), nil
	}
	return positionAt(0), nil
}

func (l *fakeLog) Seek(_ context.Context, _ record.Position, _ string, to pipeline.Target) (record.Position, error) {
	return positionAt(int(to.Offset)), nil
}

func (l *fakeLog) Offsets(position record.Position) (record.Offsets, error) {
	offset, err := strconv.ParseInt(string(position), 10, 64)
	return record.Offsets{l.name: offset}, err
}

func (l *fakeLog) End(context.Context) (record.Offsets, error) {
	return record.Offsets{l.name: int64(len(l.from(0)))}, nil
}

func (l *fakeLog) Open(_ context.Context, from record.Position) (pipeline.Reader, error) {
	offset, err := strconv.Atoi(string(from))
	if offset < l.first {
		return nil, &pipeline.GapError{Reason: "retention passed the position", Resume: positionAt(l.first)}
	}
	return &fakeReader{l, offset}, err
}

type fakeReader struct {
	log  *fakeLog
	next int
}

func (r *fakeReader) Close() {}

func (r *fakeReader) Read(ctx context.Context, maxBytes int) (record.Batch, error) {
	for len(r.log.from(r.next)) == 0 {
		select {
		case <-time.After(time.Millisecond):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	batch := &fakeBatch{first: r.next}
	for _, value := range r.log.from(r.next) {
		one := record.Record{Origin: &record.Origin{Partition: r.log.name}, Offset: int64(r.next), Value: []byte(value)}
		one.Time = time.Now().Add(-r.log.age).UnixMilli()
		if value == "bad" {
			one.Fault = errors.New("unreadable")
		}
		batch.records = append(batch.records, one)
		r.next++
		if maxBytes -= len(value); maxBytes <= 0 {
			break
		}
	}
	return batch, nil
}

type fakeBatch struct {
	first   int
	records []record.Record
}

func (b *fakeBatch) Records() []record.Record            { return b.records }
func (b *fakeBatch) PositionAfter(n int) record.Position { return positionAt(b.first + n) }
func (b *fakeBatch) Release()                            {}

type fakeSource []pipeline.Lane

func (s fakeSource) Lanes(context.Context) ([]pipeline.Lane, error) { return s, nil }
func (s fakeSource) Close()                                         {}

// fakeSink publishes values as they are, drops those that are "drop", and cuts them if it takes dead letters.
type fakeSink struct{ to *pipeline.Topic }

func (s fakeSink) Write(_ context.Context, records []record.Record, effects *pipeline.Effects) (int, error) {
	for i, r := range records {
		if string(r.Value) == "drop" {
			continue
		}
		if r.Fault != nil {
			r.Value = r.Value[:3]
		}
		if err := effects.Publish(s.to, &commit.Record{Value: r.Value}); err != nil {
			return i, err
		}
	}
	return len(records), nil
}

func sinkTo(topic string) func(*pipeline.Session) pipeline.Sink {
	return func(s *pipeline.Session) pipeline.Sink { return fakeSink{s.Topics.Add(commit.Topic{Name: topic})} }
}

func mainSink(_ context.Context, s *pipeline.Session) (pipeline.Sink, error) {
	return sinkTo("out")(s), nil
}

// fakeStore is a transactional store.
type fakeStore struct {
	// fault, if set, may fail a commit before it lands or after.
	fault func() (before, after error)
	limit int
	// delay is how long a commit takes.
	delay time.Duration

	mu           sync.Mutex
	positions    map[string]record.Position
	values       map[string][]byte
	owners       map[string]*fakeClaim
	topics       map[string][]string
	transactions int
	inFlight     int
	mostInFlight int
}

func newFakeStore() *fakeStore {
	return &fakeStore{limit: math.MaxInt, delay: time.Millisecond, positions: map[string]record.Position{}, values: map[string][]byte{}, owners: map[string]*fakeClaim{}, topics: map[string][]string{}}
}

func (s *fakeStore) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *fakeStore) topic(name string) (values []string) {
	s.locked(func() { values = s.topics[name] })
	return values
}

func (s *fakeStore) Position(_ context.Context, scope string) (position record.Position, _ error) {
	s.locked(func() { position = s.positions[scope] })
	return position, nil
}

func (s *fakeStore) State(scope string) pipeline.State { return fakeState{s, scope} }

type fakeState struct {
	store *fakeStore
	scope string
}

func (s fakeState) Get(_ context.Context, key string) (value []byte, _ error) {
	s.store.locked(func() { value = s.store.values[s.scope+key] })
	return value, nil
}

func (fakeState) Scan(context.Context, string, func(string, []byte) error) error {
	return errors.ErrUnsupported
}

func (s *fakeStore) Claim(_ context.Context, scope string) (pipeline.Committer, record.Position, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owners[scope] = &fakeClaim{store: s, scope: scope, values: map[string][]byte{}, open: map[string][]string{}, previous: make(chan struct{})}
	close(s.owners[scope].previous)
	return s.owners[scope], s.positions[scope], nil
}

type fakeClaim struct {
	store    *fakeStore
	scope    string
	open     map[string][]string
	values   map[string][]byte
	previous chan struct{}
}

func (c *fakeClaim) Commit(ctx context.Context, effects *pipeline.Effects, more bool) <-chan error {
	s, previous, done, result := c.store, c.previous, make(chan struct{}), make(chan error, 1)
	c.previous = done
	s.locked(func() {
		s.inFlight += len(effects.Records)
		s.mostInFlight = max(s.mostInFlight, s.inFlight)
	})
	go func() {
		defer close(done)
		<-previous
		time.Sleep(s.delay)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.inFlight -= len(effects.Records)
		err := errors.Join(ctx.Err(), c.write(effects, more))
		if err != nil && s.owners[c.scope] == c {
			delete(s.owners, c.scope)
		}
		result <- err
	}()
	return result
}

func (c *fakeClaim) write(effects *pipeline.Effects, more bool) (err error) {
	s := c.store
	if s.owners[c.scope] != c {
		return commit.ErrFenced
	}
	if s.fault != nil {
		var before error
		if before, err = s.fault(); before != nil {
			return before
		}
	}
	if refusal := commit.EachRecord(effects.Records, func(r *commit.Record) error {
		if r.Topic == commit.StateTopic {
			c.values[c.scope+string(r.Key)] = bytes.Clone(r.Value)
			return nil
		}
		if r.Size() > s.limit {
			return &commit.TooLargeError{Topic: r.Topic, Limit: s.limit}
		}
		for _, topic := range effects.Topics {
			if topic.Index == r.Topic {
				c.open[topic.Name] = append(c.open[topic.Name], string(r.Value))
			}
		}
		return nil
	}); refusal != nil {
		return refusal
	}
	if !more {
		for name, values := range c.open {
			s.topics[name] = append(s.topics[name], values...)
		}
		clear(c.open)
		maps.Copy(s.values, c.values)
		s.positions[c.scope] = effects.Position
		s.transactions++
	}
	return err
}

func newPipeline(store *fakeStore, lanes ...pipeline.Lane) *pipeline.Pipeline {
	return &pipeline.Pipeline{
		Name: "p", Source: fakeSource(lanes), NewSink: mainSink, Store: store,
		Budget: pipeline.NewBudget(), Log: slog.New(slog.DiscardHandler),
	}
}

// start runs a pipeline until the function that it returns is called.
func start(p *pipeline.Pipeline) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = p.Run(ctx) })
	return func() {
		cancel()
		running.Wait()
		time.Sleep(time.Second) // for the fake commits that were given up on
	}
}
