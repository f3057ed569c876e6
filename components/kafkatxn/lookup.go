package kafkatxn

import (
	"context"
	"sync"
)

// sharedLookup runs one lookup at a time, for all callers that came before it began.
// One that is under way is not joined, as its answer may be older than the caller.
type sharedLookup struct {
	running sync.Mutex

	mu   sync.Mutex
	next *lookup // nil if nobody waits for one to begin
}

type lookup struct {
	done   chan struct{}
	offset int64
	err    error
}

// get needs a look that ends by itself, since it outlives any one caller.
func (s *sharedLookup) get(ctx context.Context, look func(context.Context) (int64, error)) (int64, error) {
	s.mu.Lock()
	if s.next == nil {
		s.next = &lookup{done: make(chan struct{})}
		go s.run(context.WithoutCancel(ctx), look)
	}
	l := s.next
	s.mu.Unlock()
	select {
	case <-l.done:
		return l.offset, l.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (s *sharedLookup) run(ctx context.Context, look func(context.Context) (int64, error)) {
	s.running.Lock()
	defer s.running.Unlock()
	s.mu.Lock()
	l := s.next
	s.next = nil
	s.mu.Unlock()
	l.offset, l.err = look(ctx)
	close(l.done)
}
