package kafkatxn

import (
	"context"
	"slices"
	"time"
)

const (
	// moreWait is how long a transaction stays open for a write that was promised.
	moreWait = time.Second
	// idleLife is how long an unused scope keeps its Kafka client.
	idleLife = 2 * time.Minute
	// maxOwnWrites bounds what a writer remembers of its own writes before it rereads the log.
	maxOwnWrites = 20_000
	// sweepPeriod is how often a write also deletes the scope's expired keys.
	sweepPeriod = time.Minute
)

// scope applies the writes of one scope in order. Writes that wait together share a transaction.
type scope struct {
	name  string
	all   *scopes
	wake  chan struct{}
	queue []*write // guarded by all.mu

	writer  *writer // nil unless this process took the scope's id and has had no error since
	sweptAt time.Time
}

func (s *scope) run() {
	defer s.release()
	timer := time.NewTimer(idleLife)
	for {
		select {
		case <-s.all.ctx.Done():
			return
		case <-s.wake:
			if s.serveQueue(); s.isAwaited() {
				// Beginning waits for the last transaction's markers. Writes that come meanwhile need not wait for the next.
				s.writer.join()
				s.serveQueue()
			}
			if s.isAwaited() {
				s.commit()
			}
		case <-timer.C:
			if s.inTransaction() {
				s.commit()
			} else if s.all.retire(s) {
				return
			}
		}
		if s.inTransaction() {
			timer.Reset(moreWait)
		} else {
			timer.Reset(idleLife)
		}
	}
}

func (s *scope) inTransaction() bool { return s.writer != nil && s.writer.open }

func (s *scope) isAwaited() bool { return s.writer != nil && s.writer.awaited() }

func (s *scope) serveQueue() {
	for _, w := range s.all.dequeue(s) {
		s.serve(w)
	}
}

func (s *scope) serve(w *write) {
	if w.ctx.Err() != nil {
		return
	}
	// A caller that waits for its commit does not wait for the bulk that follows it.
	if w.more && s.isAwaited() {
		s.commit()
	}
	if w.mend && !s.all.log.isStuck(s.name) {
		w.answer(nil)
		return
	}
	if err := s.admit(w); err != nil || w.mend {
		w.answer(err)
		return
	}
	if time.Since(s.sweptAt) > sweepPeriod {
		s.sweptAt = time.Now()
		s.writer.sweep(s.name)
	}
	s.writer.add(w)
}

// admit makes this process the scope's writer, if w's ETags match.
func (s *scope) admit(w *write) error {
	if s.writer != nil && s.writer.failure() == nil && !w.claim && !w.mend && compareETags(w.changes, s.writer.etag) == nil {
		// If another process has taken the id meanwhile, Kafka refuses the transaction.
		return nil
	}
	s.commit()

	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	defer context.AfterFunc(s.all.ctx, cancel)()

	// A stale write is refused before it takes the id, or it would abort the rightful writer.
	if slices.ContainsFunc(w.changes, func(c change) bool { return c.expect != nil }) {
		table, err := s.all.read(ctx, w.changes[0].key)
		if err != nil {
			return err
		}
		if err := compareETags(w.changes, table.etag); err != nil {
			return err
		}
	}
	s.release()
	var err error
	if s.writer, err = takeScope(ctx, s.all, s.name); err != nil {
		return err
	}
	if w.claim {
		stored, _ := s.writer.table.get(w.changes[0].key)
		w.changes[0].value = stored.value
	}
	return compareETags(w.changes, s.writer.etag)
}

func (s *scope) commit() {
	if s.inTransaction() && (s.writer.commit() != nil || len(s.writer.written) > maxOwnWrites) {
		s.release()
	}
}

func (s *scope) release() {
	if s.writer != nil {
		s.writer.close()
		s.writer = nil
	}
}
