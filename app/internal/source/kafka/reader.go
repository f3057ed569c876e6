package kafka

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/components/wait"
)

// quietTime without a record has the position committed as it stands, once. That stores new partitions.
const quietTime = time.Second

// log is a partition that is being read.
type log struct {
	partition
	entry  int // in the reader's position
	origin record.Origin
	stamp  []byte
	events bool
	growth func(*record.Record) int
}

func newLog(p partition, entry int, options *Options) *log {
	// With the partition in it, event ids differ even under one event.source.
	identity := fnv.New64a()
	_, _ = identity.Write(append(p.id[:], p.topic...)) // it never fails
	return &log{partition: p, entry: entry, events: options.Events, growth: options.Growth, stamp: fmt.Appendf(nil, "%016x-%d", identity.Sum64(), p.index), origin: record.Origin{
		Name: p.topic, Partition: p.String(), Index: p.index, Siblings: p.siblings, Compacted: p.compacted,
		URI: fmt.Sprintf("/kafka/%s/%d", p.topic, p.index), EventType: "org.apache.kafka.record",
	}}
}

// reader is the pipeline.Reader of a lane.
type reader struct {
	lane    *lane
	without []string

	layout    *layout
	at        position // after the last batch
	arrivals  chan arrival
	stopFeeds func()
	quiet     <-chan time.Time

	// pieces are yet to be read, the first by scanner.
	pieces  []piece
	scanner scanner
	// leaderFaults counts those since the last record.
	leaderFaults int
	lastFault    time.Time
	// failure waits for the records before it to be delivered.
	failure error
}

var _ pipeline.Acknowledger = (*reader)(nil)

func openReader(l *lane, found *layout, at position, without []string) (pipeline.Reader, error) {
	r := &reader{lane: l, without: without, stopFeeds: func() {}}
	if err := r.begin(found, at); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// begin drops what was fetched ahead, and fetches from a position that holds all the lane's partitions.
func (r *reader) begin(found *layout, at position) error {
	r.stopFeeds()
	r.layout, r.at, r.arrivals, r.quiet = found, at, make(chan arrival), time.After(quietTime)
	r.setPieces(nil)
	// The connections are new, and the lane's own: a broker answers one in order, and holds an idle fetch.
	client, err := kgo.NewClient(r.lane.options.Connection...)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	r.stopFeeds = sync.OnceFunc(func() { cancel(); client.Close() })
	feeds := map[int32]*feed{}
	for _, p := range found.shares[r.lane.number] {
		i, _ := at.find(p.place)
		switch {
		case slices.Contains(r.without, p.String()):
			continue
		case at[i].id.contradicts(p.id):
			return r.recreated(p, at[i])
		case p.leader < 0:
			return fmt.Errorf("%s: %w", p, kerr.LeaderNotAvailable)
		case feeds[p.leader] == nil:
			feeds[p.leader] = &feed{broker: client.Broker(int(p.leader))}
		}
		at[i].id = p.id
		feeds[p.leader].wants = append(feeds[p.leader].wants, &want{log: newLog(p, i, &r.lane.options), mark: at[i].mark})
	}
	for _, f := range feeds {
		go f.run(ctx, r.arrivals)
	}
	return nil
}

func (r *reader) follow(ctx context.Context, found *layout) error {
	at, err := r.lane.complete(ctx, found, r.at)
	if err != nil {
		return err
	}
	return r.begin(found, at)
}

func (r *reader) Read(ctx context.Context, maxBytes int) (record.Batch, error) {
	for r.failure == nil {
		if len(r.pieces) > 0 {
			if b := r.readPieces(ctx, maxBytes); b != nil {
				return b, nil
			}
			continue
		}
		select {
		case got := <-r.arrivals:
			r.setPieces(got.pieces)
			r.failure = got.err
		case <-r.layout.outdated:
			found, number := r.lane.layout.Load(), r.lane.number
			if slices.Equal(found.shares[number], r.layout.shares[number]) {
				r.layout = found
			} else {
				r.failure = r.follow(ctx, found)
			}
		case <-r.quiet:
			return newBatch(r.at), nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, r.failure
}

func (r *reader) setPieces(pieces []piece) {
	r.pieces, r.scanner = nil, scanner{}
	if len(pieces) > 0 {
		r.pieces, r.scanner = pieces, newScanner(pieces[0].FetchResponseTopicPartition)
	}
}

// readPieces gives nil if the position has not moved.
func (r *reader) readPieces(ctx context.Context, maxBytes int) *batch {
	faulty := func(p piece) bool { return p.ErrorCode != 0 || p.diverged() }
	if faulty(r.pieces[0]) {
		r.failure = r.refused(ctx, r.pieces[0])
		return nil
	}
	b := newBatch(r.at)
	for maxBytes = max(maxBytes, 1); b.bytes < maxBytes && len(r.pieces) > 0 && !faulty(r.pieces[0]) && r.failure == nil; {
		of := r.pieces[0].log
		if err := r.readOn(b, of, maxBytes); err != nil {
			r.failure = stopPartition(of, fmt.Errorf(`%s at offset %d: %w; pass them with "sluice offsets set"`, of, r.at[of.entry].offset, err))
		}
	}
	if len(b.steps) == 0 {
		b.Release()
		return nil
	}
	r.quiet, r.leaderFaults = nil, 0
	return b
}

// readOn reads from one of Kafka's batches, or else turns to the next piece.
func (r *reader) readOn(b *batch, of *log, maxBytes int) error {
	if r.scanner.header.NumRecords <= 0 {
		if more, err := r.scanner.nextBatch(); !more {
			r.setPieces(r.pieces[1:])
			return err
		}
	}
	at := &r.at[of.entry].mark
	next, err := b.take(&r.scanner, of, at.offset, maxBytes)
	if next > at.offset {
		*at = mark{next, r.scanner.end.epoch}
		b.advance(of.entry, *at)
	}
	return err
}

func stopPartition(of *log, err error) error {
	return pipeline.Stop(&pipeline.PartitionError{Partition: of.origin.Partition, Err: err})
}

// refused gives nil if reading goes on, from a leader that has moved.
func (r *reader) refused(ctx context.Context, p piece) error {
	err := kerr.ErrorForCode(p.ErrorCode)
	if p.diverged() || errors.Is(err, kerr.OffsetOutOfRange) {
		return r.gap(ctx, p)
	}
	if time.Since(r.lastFault) > idleWait {
		r.leaderFaults = 0
	}
	r.leaderFaults, r.lastFault = r.leaderFaults+1, time.Now()
	switch explained := explain(err, topicResource(p.topic)); {
	case pipeline.IsStop(explained):
		return stopPartition(p.log, explained)
	case !kerr.IsRetriable(err) || r.leaderFaults > leaderTries:
		return explained
	}
	r.stopFeeds()
	if err := wait.For(ctx, leaderPause); err != nil {
		return err
	}
	found, err := r.lane.survey(ctx, leaderPause)
	if err != nil {
		return err
	}
	return r.follow(ctx, found)
}

// Committed implements pipeline.Acknowledger.
func (r *reader) Committed(at record.Position) { r.lane.Committed(at) }

func (r *reader) Close() { r.stopFeeds() }
