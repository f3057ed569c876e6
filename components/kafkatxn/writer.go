package kafkatxn

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"sluice/components/commit"
)

// writer turns the writes of one scope into transactions, from taking its id until the first error.
type writer struct {
	producer *producer
	scope    string
	state    *route
	// ctx ends with the first error as its cause.
	ctx  context.Context
	fail context.CancelCauseFunc

	// table is the scope as it was taken, and written has this writer's changes since, without values.
	table      *table
	written    map[string]entry
	lastOffset int64

	open     bool
	deadline *time.Timer
	changes  map[string]change // the last of each key; they are produced just before the commit
	waiting  []*write
	sending  sync.WaitGroup
}

// takeScope shuts out the scope's last writer, aborts its open transaction and reads the scope.
func takeScope(ctx context.Context, all *scopes, scope string) (*writer, error) {
	settings := all.log.settings
	p, err := newProducer(settings, settings.TransactionalIDPrefix+settings.Topic+":"+scope)
	if err != nil {
		return nil, err
	}
	w := &writer{producer: p, scope: scope, written: map[string]entry{}, changes: map[string]change{}}
	w.ctx, w.fail = context.WithCancelCause(all.ctx)
	context.AfterFunc(w.ctx, p.client.Close)
	if err = p.takeID(ctx, all.log, scope); err == nil {
		w.table, err = all.log.readPastBarrier(ctx, scope)
	}
	if err == nil {
		last, _ := w.table.get(sequencesKey(scope))
		if err = p.endDanglers(ctx, last.value); err != nil {
			err = abortedError{err}
		}
	}
	if err == nil {
		w.state, err = p.routeTo(ctx, &target{name: settings.Topic, limits: topicLimits{bytes: defaultMessageBytes}})
	}
	if err == nil && len(w.state.outlets) != len(w.table.topic.partitions) {
		all.log.forget(w.table.topic)
		err = abortedError{errLogReplaced}
	}
	if err != nil {
		w.close()
		return nil, err
	}
	w.state.outlets[w.table.partition].vetted = true
	next, _ := w.table.progress()
	w.lastOffset = next - 1
	return w, nil
}

func (w *writer) close() { w.fail(errors.New("the scope was given up")) }

func (w *writer) failure() error { return context.Cause(w.ctx) }

// failOn makes err the writer's failure, unless it is nil or there is one already.
func (w *writer) failOn(err error) {
	if err != nil {
		w.fail(err)
	}
}

func (w *writer) awaited() bool { return len(w.waiting) > 0 }

func (w *writer) etag(key string) string {
	own, written := w.written[key]
	switch {
	case !written:
		return w.table.etag(key)
	case own.expired():
		return absent
	}
	return own.etag
}

func (w *writer) change(c change) {
	w.changes[c.key], w.written[c.key] = c, entry{etag: c.etag, expires: c.expires}
}

// sweep deletes expired keys with the next commit. Compaction alone would keep them for ever.
func (w *writer) sweep(scope string) {
	const most = 10_000
	keys := w.table.expiredKeys(scope)
	for key, own := range w.written {
		if own.expired() {
			keys = append(keys, key)
		}
	}
	for _, key := range keys {
		if own, written := w.written[key]; (!written || own.expired()) && len(w.changes) < most {
			w.change(change{key: key})
		}
	}
}

// add puts a write in the open transaction.
func (w *writer) add(req *write) {
	if !w.open {
		w.open = true
		w.deadline = time.AfterFunc(w.producer.timeout, func() {
			w.fail(fmt.Errorf("the brokers did not complete a transaction within %s", w.producer.timeout))
		})
	}
	for _, c := range req.changes {
		w.change(c)
	}
	w.failOn(w.addRecords(req))
	if req.more {
		w.send(func() { req.answer(w.failure()) })
	} else {
		w.waiting = append(w.waiting, req)
	}
}

func (w *writer) addRecords(req *write) error {
	now, index := time.Now().UnixMilli(), -1
	var to *route
	return commit.EachRecord(req.records, func(r *commit.Record) (err error) {
		if r.Topic == commit.StateTopic {
			return w.addChange(req.changes[0], r)
		}
		if r.Topic != index {
			opened := req.topics(r.Topic)
			if opened == nil {
				return fmt.Errorf("a record names topic %d, which the claim has not opened", r.Topic)
			}
			if to, err = w.producer.routeTo(w.ctx, opened); err != nil {
				return err
			}
			index = r.Topic
		}
		size := r.Size()
		if size > to.limits.bytes {
			return &commit.TooLargeError{Topic: index, Limit: to.limits.bytes}
		}
		if r.Time = to.limits.timestamp(r.Time, now); now-r.Time > to.limits.retention {
			to.warnOfAge()
		}
		w.producer.add(to, r, size)
		return nil
	})
}

// addChange puts a key in the scope of the claimed one, and gives it the same ETag.
func (w *writer) addChange(claimed change, r *commit.Record) error {
	c := change{key: scopeOf(claimed.key) + string(r.Key)}
	if c.key == claimed.key || scopeOf(c.key) != scopeOf(claimed.key) {
		return refusef("key %q is the claimed one, or leaves its scope", c.key)
	}
	if r.Value != nil {
		c.entry = entry{value: bytes.Clone(r.Value), etag: claimed.etag}
	}
	if err := c.checkLimits(); err != nil {
		return commit.Refuse(err)
	}
	w.change(c)
	return nil
}

// join adds the partitions of all that is unsent to the transaction.
func (w *writer) join() {
	// The state's partition joins at once, which saves a request at the commit.
	if w.failure() == nil {
		w.failOn(w.producer.join(w.ctx, append(slices.Clip(w.producer.loaded), w.state.outlets[w.table.partition])))
	}
}

// send calls done when the brokers have answered for all that was unsent.
func (w *writer) send(done func()) {
	wait := func() error { return nil }
	if w.join(); w.failure() == nil {
		wait = w.producer.send(w.ctx, w.checkOffset)
	}
	w.sending.Go(func() {
		w.failOn(wait())
		done()
	})
}

// checkOffset notices a state topic that was recreated under the writer.
func (w *writer) checkOffset(topic string, offset int64) error {
	if topic == w.state.name && offset <= w.lastOffset {
		return errLogReplaced
	}
	return nil
}

// commit ends the open transaction and answers the writes that wait for it.
func (w *writer) commit() error {
	err := w.end()
	w.deadline.Stop()
	for _, req := range w.waiting {
		req.answer(err)
	}
	w.open, w.waiting = false, nil
	return err
}

// flush writes the changes of state, and waits for every answer: the broker would commit around a rejected batch.
func (w *writer) flush() error {
	now, records := time.Now().UnixMilli(), int64(0)
	add := func(c change) {
		r := c.record()
		r.Partition, r.Time = w.table.partition, now
		w.producer.add(w.state, &r, r.Size())
		records++
	}
	for _, c := range w.changes {
		add(c)
	}
	clear(w.changes)
	// It comes last, because a reader tells a transaction's scope by its first key.
	if value := w.producer.sequencesAfterCommit(w.state); value != nil {
		add(change{key: sequencesKey(w.scope), entry: entry{value: value, etag: ownETag}})
	}
	w.send(func() {})
	w.sending.Wait()
	w.lastOffset += records
	return w.failure()
}

func (w *writer) end() error {
	if err := w.flush(); err != nil {
		return abortedError{err}
	}
	switch err := w.producer.end(w.ctx, true); {
	case isFenced(err):
		return abortedError{err}
	case err != nil:
		w.fail(err)
		return fmt.Errorf("the commit may or may not have landed: %w", w.failure())
	}
	return nil
}
