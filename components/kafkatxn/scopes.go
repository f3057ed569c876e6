package kafkatxn

import (
	"context"
	"errors"
	"sync"

	"sluice/components/commit"
	"sluice/components/wait"
)

// write is one request to a scope: all of it or none.
type write struct {
	// ctx is the caller's. A write whose caller has gone is not begun.
	ctx     context.Context
	changes []change
	// records are packed, and name their topics by index.
	records []byte
	topics  func(index int) *target
	// claim takes the scope's id anew, and gives its one change the value that the key has.
	claim bool
	// mend only takes the id, which ends a transaction that Kafka has left open.
	mend bool
	// more answers the write when Kafka has its records, and leaves the transaction open.
	more bool
	done chan error
}

// answer keeps the first result.
func (w *write) answer(err error) {
	select {
	case w.done <- err:
	default:
	}
}

// scopes runs a goroutine for each scope that was written lately.
type scopes struct {
	log     *stateLog
	ctx     context.Context
	cancel  context.CancelCauseFunc
	running sync.WaitGroup

	mu     sync.Mutex
	byName map[string]*scope
}

func newScopes(log *stateLog) *scopes {
	ctx, cancel := context.WithCancelCause(context.Background())
	return &scopes{log: log, ctx: ctx, cancel: cancel, byName: map[string]*scope{}}
}

func (s *scopes) close() {
	s.mu.Lock()
	s.cancel(errClosed)
	s.mu.Unlock()
	s.running.Wait()
}

// submit queues w behind the scope's earlier writes and gives a function that waits for its result.
func (s *scopes) submit(w *write) (wait func() error) {
	w.done = make(chan error, 1)
	name := scopeOf(w.changes[0].key)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() == nil {
		sc := s.byName[name]
		if sc == nil {
			sc = &scope{name: name, all: s, wake: make(chan struct{}, 1)}
			s.byName[name] = sc
			s.running.Go(sc.run)
		}
		sc.queue = append(sc.queue, w)
		select {
		case sc.wake <- struct{}{}:
		default:
		}
	}
	return func() error {
		select {
		case err := <-w.done:
			return err
		case <-w.ctx.Done():
			return context.Cause(w.ctx)
		case <-s.ctx.Done():
			return errClosed
		}
	}
}

// read is stateLog.read, but does not wait for ever behind a transaction that Kafka has left open.
func (s *scopes) read(ctx context.Context, key string) (*table, error) {
	table, err := s.log.read(ctx, scopeOf(key))
	if err != nil && s.log.isStuck(scopeOf(key)) {
		mending, cancel := context.WithTimeout(s.ctx, requestTimeout)
		result := s.submit(&write{ctx: mending, mend: true, changes: []change{{key: key}}})
		go func() {
			defer cancel()
			_ = result() // The next read finds out.
		}()
	}
	return table, err
}

// dequeue takes all waiting writes.
func (s *scopes) dequeue(sc *scope) []*write {
	s.mu.Lock()
	defer s.mu.Unlock()
	queue := sc.queue
	sc.queue = nil
	return queue
}

// retire drops a scope, unless a write has just come.
func (s *scopes) retire(sc *scope) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(sc.queue) > 0 {
		return false
	}
	delete(s.byName, sc.name)
	return true
}

// writePersistently tries again when a transaction is aborted, as when another process took the scope.
func (s *scopes) writePersistently(ctx context.Context, changes []change) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for attempt := 0; ; attempt++ {
		err := s.submit(&write{ctx: ctx, changes: changes})()
		if !errors.As(err, new(abortedError)) || errors.Is(err, commit.ErrRefused) || wait.For(ctx, backoff(attempt+2)) != nil {
			return err
		}
	}
}
