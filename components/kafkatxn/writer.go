package kafkatxn

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// markerWait lets the broker finish a transaction before the next begins.
// One that comes too early is held for 20 ms.
const markerWait = 5 * time.Millisecond

// writer holds a scope's transactional id, from taking it until the first error.
type writer struct {
	client   *kgo.Client
	resource string
	timeout  time.Duration
	layout   batchLayout
	// ctx ends with the first error as its cause, and that closes the client.
	ctx  context.Context
	fail context.CancelCauseFunc

	producer producerID
	// table is the scope as it was taken, and written has this writer's changes since, without values.
	table      *table
	written    map[string]entry
	lastOffset atomic.Int64

	open     bool
	deadline *time.Timer
	waiting  []*write
	endedAt  time.Time
}

type producerID struct {
	id    int64
	epoch int16
}

// takeScope shuts out the scope's last writer, aborts its open transaction and reads the scope.
func takeScope(ctx context.Context, all *scopes, scope string) (*writer, error) {
	settings := all.log.settings
	id := settings.TransactionalIDPrefix + settings.Topic + ":" + scope
	w := &writer{resource: fmt.Sprintf("transactional id %q", id), timeout: settings.TransactionTimeout, written: map[string]entry{}}
	var err error
	w.client, err = kgo.NewClient(slices.Concat(quickRetries(), settings.Options(), w.layout.options(), []kgo.Opt{
		kgo.TransactionalID(id),
		kgo.TransactionTimeout(w.timeout),
		kgo.ConcurrentTransactionsBackoff(markerWait),
		kgo.RetryTimeoutFn(retryTimeout),
		// Callers bound what is in flight.
		kgo.MaxBufferedRecords(math.MaxInt32),
	})...)
	if err != nil {
		return nil, err
	}
	w.ctx, w.fail = context.WithCancelCause(all.ctx)
	// Closing is the only way to end a produce to a frozen broker.
	context.AfterFunc(w.ctx, w.client.Close)

	if err = w.initProducer(ctx); err == nil {
		w.table, err = all.log.readPastBarrier(ctx, scope)
	}
	if err != nil {
		w.close()
		return nil, err
	}
	next, _ := w.table.progress()
	w.lastOffset.Store(next - 1)
	return w, nil
}

// retryTimeout forbids a second EndTxn. Under transaction.version 1 the epoch stays the same from
// one transaction to the next, so a first request that was only delayed would commit half of the next.
func retryTimeout(key int16) time.Duration {
	if key == kmsg.EndTxn.Int16() {
		return time.Nanosecond
	}
	return requestTimeout
}

func (w *writer) initProducer(ctx context.Context) error {
	for attempt := 0; ; attempt++ {
		var err error
		w.producer, err = w.currentProducer(ctx)
		if !kerr.IsRetriable(err) || pause(ctx, backoff(attempt)) != nil {
			return explain(err, w.resource)
		}
	}
}

func (w *writer) currentProducer(ctx context.Context) (producerID, error) {
	id, epoch, err := w.client.ProducerID(ctx)
	return producerID{id, epoch}, err
}

func (w *writer) close() { w.fail(errors.New("the scope was given up")) }

func (w *writer) failure() error { return context.Cause(w.ctx) }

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

// sweep deletes expired keys, which compaction alone would keep for ever.
func (w *writer) sweep(scope string) *write {
	const most = 10_000
	deletions := &write{more: true, done: make(chan error, 1)}
	for _, key := range w.table.expiredKeys(scope) {
		if _, written := w.written[key]; !written && len(deletions.changes) < most {
			deletions.changes = append(deletions.changes, change{key: key})
		}
	}
	for key, own := range w.written {
		if own.expired() && len(deletions.changes) < most {
			deletions.changes = append(deletions.changes, change{key: key})
		}
	}
	return deletions
}

// add produces a write into the open transaction.
func (w *writer) add(req *write) {
	if !w.open {
		w.begin()
	}
	if !req.more {
		w.waiting = append(w.waiting, req)
	}
	var unanswered atomic.Int64
	unanswered.Store(int64(req.records.count() + len(req.changes)))
	produced := func(r *kgo.Record, err error) {
		// Every result counts: EndTransaction would commit around a rejected record.
		if err != nil && w.ctx.Err() == nil {
			w.fail(w.explainProduce(r.Topic, err))
		}
		if unanswered.Add(-1) == 0 && req.more {
			req.answer(w.failure())
		}
	}
	if req.records != nil {
		w.layout.use(req.records)
		for i := range req.records.records {
			w.client.Produce(context.Background(), &req.records.records[i], produced)
		}
	}
	for _, c := range req.changes {
		w.written[c.key] = entry{etag: c.etag, expires: c.expires}
		w.client.Produce(context.Background(), c.record(w.table.topic.name, w.table.partition), func(r *kgo.Record, err error) {
			if err == nil && w.lastOffset.Swap(r.Offset) >= r.Offset {
				err = errLogReplaced
			}
			produced(r, err)
		})
	}
}

func (w *writer) explainProduce(topic string, err error) error {
	if errors.Is(err, kerr.TransactionalIDAuthorizationFailed) {
		return explain(err, w.resource)
	}
	return explain(err, topicResource(topic))
}

func (w *writer) begin() {
	time.Sleep(time.Until(w.endedAt.Add(markerWait)))
	w.open = true
	w.deadline = time.AfterFunc(w.timeout, func() {
		w.fail(fmt.Errorf("the brokers did not complete a transaction within %s", w.timeout))
	})
	if err := w.client.BeginTransaction(); err != nil {
		w.fail(explain(err, w.resource))
	}
}

// commit ends the open transaction and answers the writes that wait for it.
func (w *writer) commit() error {
	err := w.end()
	w.deadline.Stop()
	for _, req := range w.waiting {
		req.answer(err)
	}
	w.open, w.waiting, w.endedAt = false, nil, time.Now()
	return err
}

func (w *writer) end() error {
	if err := w.client.Flush(w.ctx); err != nil {
		w.fail(err)
	} else if producer, err := w.currentProducer(w.ctx); err != nil {
		w.fail(explain(err, w.resource))
	} else if producer != w.producer {
		w.fail(fmt.Errorf("%s: the producer epoch changed during the transaction", w.resource))
	}
	if err := w.failure(); err != nil {
		return abortedError{err}
	}

	err := w.client.EndTransaction(w.ctx, kgo.TryCommit)
	if isFenced(err) {
		return abortedError{explain(err, w.resource)}
	}
	if err != nil {
		w.fail(explain(err, w.resource))
		return fmt.Errorf("the commit may or may not have landed: %w", w.failure())
	}
	// Under transaction.version 2 each commit brings a new epoch, and now and then a new id.
	if w.producer, err = w.currentProducer(w.ctx); err != nil {
		w.fail(explain(err, w.resource))
	}
	return nil
}
