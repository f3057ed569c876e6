package stream

import (
	"context"
	"errors"
	"sync"
)

// ErrDeposed means that the broker has made another consumer active. The candidate stays in the queue.
var ErrDeposed = errors.New("the broker gave the stream to another replica")

// Candidate is a place in a single active consumer group. It has no credit, so it gets no messages.
type Candidate struct {
	life     context.Context
	withdraw func() <-chan struct{}

	mu      sync.Mutex
	term    context.Context // nil unless active
	depose  context.CancelCauseFunc
	elected chan struct{} // closed while active
}

// Stand joins a group at the back of its queue. The front is active or, if superStream is not empty,
// the place that is the partition's index modulo the group's size. It needs RabbitMQ 3.11.
func (s *Session) Stand(ctx context.Context, stream, group, superStream string) (*Candidate, error) {
	var id uint8
	select {
	case id = <-s.freeIDs:
	default:
		return nil, ErrFull
	}
	life, end := context.WithCancelCause(s.life)
	c := &Candidate{life: life, elected: make(chan struct{})}
	c.withdraw = sync.OnceValue(func() <-chan struct{} {
		end(context.Canceled)
		return s.unsubscribe(id)
	})
	properties := []string{"single-active-consumer", "true", "name", group}
	if superStream != "" {
		properties = append(properties, "super-stream", superStream)
	}
	sub := &subscription{stream: stream, onUpdate: c.update, onDrop: func() { end(ErrDropped) }}
	if err := s.subscribe(ctx, id, sub, subscribeRequest(id, stream, next(), 0, properties...)); err != nil {
		end(err)
		return nil, err
	}
	return c, nil
}

func (c *Candidate) update(active bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case active && c.term == nil:
		c.term, c.depose = context.WithCancelCause(c.life)
		close(c.elected)
	case !active && c.term != nil:
		c.depose(ErrDeposed)
		c.term, c.elected = nil, make(chan struct{})
	}
}

// Await waits until the candidate is active. The term ends, with a cause, when it no longer is.
func (c *Candidate) Await(ctx context.Context) (term context.Context, err error) {
	for c.Err() == nil {
		c.mu.Lock()
		term, elected := c.term, c.elected
		c.mu.Unlock()
		if term != nil {
			return term, nil
		}
		select {
		case <-elected:
		case <-c.life.Done():
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return nil, c.Err()
}

// Err is nil while the candidate is in the queue.
func (c *Candidate) Err() error { return context.Cause(c.life) }

// Withdraw leaves the queue without waiting. The channel closes once the broker has taken note.
func (c *Candidate) Withdraw() <-chan struct{} { return c.withdraw() }
