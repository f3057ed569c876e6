package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/app/internal/source/rabbitmq/amqp"
	"sluice/app/internal/source/rabbitmq/stream"
)

// reader turns a feed's chunks into batches, on the caller's goroutine.
type reader struct {
	lane    *lane
	feed    *stream.Feed
	decoder *amqp.Decoder
	skips   *skips // nil unless the broker filters

	reading sync.Mutex // lets Close wait for a Read that it has interrupted
	at      position
	cursor  cursor
	failure error // held back until the records before it are handed over
}

func newReader(l *lane, feed *stream.Feed, at position) *reader {
	return &reader{lane: l, feed: feed, decoder: amqp.NewDecoder(l.source.settings), at: at}
}

func (r *reader) Read(ctx context.Context, maxBytes int) (record.Batch, error) {
	r.reading.Lock()
	defer r.reading.Unlock()
	if r.failure == nil && ctx.Err() != nil {
		r.failure = context.Cause(ctx)
	}
	if r.failure != nil {
		return nil, r.failure
	}
	defer context.AfterFunc(ctx, func() { r.feed.Abort(context.Cause(ctx)) })()
	b := newBatch(r.at)
	if err := r.fill(ctx, b, maxBytes); err != nil {
		r.failure = r.lane.explain(err)
		if r.skips != nil && errors.Is(err, stream.ErrSilent) {
			r.lane.scanTimedOut.Store(true)
		}
		if r.at == b.start {
			b.Release()
			return nil, r.failure
		}
	}
	b.end = r.at
	return b, nil
}

func (r *reader) fill(ctx context.Context, b *batch, maxBytes int) error {
	for {
		moved := r.at != b.start
		var err error
		switch {
		case moved && b.size() >= maxBytes:
			return nil
		case !r.cursor.done():
			err = r.takeRecords(b, maxBytes)
		case moved && !r.feed.Ready():
			return nil
		default:
			err = r.receive(ctx, b)
		}
		if err != nil {
			return err
		}
	}
}

// takeRecords moves at least one offset of the current chunk, and more while they fit.
func (r *reader) takeRecords(b *batch, maxBytes int) error {
	c := &r.cursor
	for c.offset < r.at.Offset { // delivery starts at a chunk's first record
		if _, _, err := c.next(); err != nil {
			return err
		}
	}
	c.lend(b)
	r.at.Chunk, r.at.NotBefore = fingerprintOf(&c.chunk), 0
	for full := false; !full && !c.done(); full = b.size() >= maxBytes {
		message, fault, err := c.next()
		if err != nil {
			return err
		}
		b.pin(c.bodyBlock)
		rec := b.add()
		rec.Origin, rec.Offset, rec.Stamp, rec.Time = &r.lane.origin, r.at.Offset, c.stamp, c.chunk.Time
		if fault != nil {
			rec.Value, rec.Fault = message, fault
		} else if !r.decoder.Decode(message, rec, &b.arena) {
			b.dropLast()
		}
		if rec.Fault != nil {
			rec.Fault = record.Unread(rec.Fault)
		}
		b.consumed += 4 + len(message)
		r.at.Offset++
	}
	if c.done() {
		c.finish()
	}
	return nil
}

// receive takes one frame, and loads its chunk if that holds wanted records.
func (r *reader) receive(ctx context.Context, b *batch) error {
	chunk, err := r.feed.Next()
	if err != nil {
		return err
	}
	if chunk == nil {
		return r.idle(ctx)
	}
	if err := r.checkContinuity(ctx, chunk); err != nil {
		return err
	}
	switch {
	case chunk.End() <= r.at.Offset || chunk.Records == 0:
		return nil
	case chunk.Tracking || chunk.Time < r.at.NotBefore:
		r.pass(chunk)
		b.consumed += chunkOverhead + int(chunk.Size)
		return nil
	}
	if err := chunk.CheckSize(); err != nil {
		return err
	}
	if err := r.feed.ReadData(r.cursor.load(chunk)); err != nil {
		return err
	}
	if r.lane.source.settings.Filter != nil && chunk.Labelled && !r.showsFilterValue(r.cursor.entries) {
		return pipeline.Stop(fmt.Errorf("the chunk at offset %d was published with filter values, but no message in it holds one, "+
			"so wanted records cannot be told from others: set filter.property to the application property that has the value", chunk.First))
	}
	r.at.Offset = max(r.at.Offset, chunk.First)
	return nil
}

// showsFilterValue gives a chunk with a sub-batch the benefit of the doubt.
func (r *reader) showsFilterValue(entries []byte) bool {
	for len(entries) > 0 {
		message, rest, whole := stream.CutMessage(entries)
		if !whole || r.decoder.HasFilterValue(message) {
			return true
		}
		entries = rest
	}
	return false
}

func (r *reader) checkContinuity(ctx context.Context, chunk *stream.Chunk) error {
	switch {
	case r.at.contradictedBy(chunk):
		m, err := r.lane.member(ctx)
		if err != nil {
			return err
		}
		return m.replaced(ctx, r.at, chunk)
	case !r.at.missesRecordsBefore(chunk):
		return nil
	case r.skips != nil:
		return r.skips.checkRetention(ctx, r.at)
	default:
		return expired(r.lane.name, r.at, chunk)
	}
}

func (r *reader) idle(ctx context.Context) error {
	if r.skips == nil || r.feed.Ready() && !r.feed.Drained() {
		return nil
	}
	tail, err := r.skips.passedTail(ctx, r.at)
	if err == nil && tail != nil {
		r.pass(tail)
	}
	return err
}

func (r *reader) pass(chunk *stream.Chunk) {
	r.at.Offset, r.at.Chunk = chunk.End(), fingerprintOf(chunk)
}

func (r *reader) Close() {
	r.feed.Close()
	r.reading.Lock()
	defer r.reading.Unlock()
	r.failure = r.feed.Err()
	r.cursor.stored.clear()
	r.cursor.unpacked.clear()
}
