package kafkatxn

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dapr/components-contrib/state"

	"sluice/components/commit"
)

// turnWait is how long a commit is held for an earlier one that daprd let it pass.
const turnWait = 5 * time.Second

// claim is an app's hold on one key, with the topics that daprd has let it open.
type claim struct {
	store *Store
	key   string

	mu      sync.Mutex
	targets map[int]*target
	next    int           // the Number whose turn it is
	moved   chan struct{} // closed when next changes
}

func newClaim(store *Store, key string) *claim {
	return &claim{store: store, key: key, targets: map[int]*target{}, moved: make(chan struct{})}
}

func (c *claim) open(index int, to *target) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.targets[index] = to
}

func (c *claim) opened(index int) *target {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.targets[index]
}

// commit may go on reading call's records after it has returned an error.
func (c *claim) commit(ctx context.Context, call *commit.Call) error {
	w := &write{ctx: ctx, more: call.More, records: call.Records, topics: c.opened, changes: []change{{key: c.key, entry: entry{value: call.Value, etag: call.ETag}, expect: &call.Expect}}}
	if call.ETag == absent || call.Expect == absent {
		return errors.New("a commit needs both ETags")
	}
	if err := w.changes[0].checkLimits(); err != nil {
		return commit.Refuse(err)
	}
	var wait func() error
	if err := c.inTurn(ctx, call.Number, func() { wait = c.store.scopes.submit(w) }); err != nil {
		return err
	}
	switch err := wait(); {
	case errors.As(err, new(*state.ETagError)):
		return fmt.Errorf("%w key %q was written by someone else", commit.ErrFenced, c.key)
	case isFenced(err):
		return fmt.Errorf("%w %w", commit.ErrFenced, err)
	default:
		return err
	}
}

// inTurn only restores the order of calls. Their ETags keep a wrong order harmless.
func (c *claim) inTurn(ctx context.Context, number int, do func()) error {
	patience := time.NewTimer(turnWait)
	defer patience.Stop()
	c.mu.Lock()
	for number > c.next {
		moved := c.moved
		c.mu.Unlock()
		select {
		case <-moved:
		case <-patience.C:
			return fmt.Errorf("commit %d came, but not the ones before it", number)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		c.mu.Lock()
	}
	defer c.mu.Unlock()
	if number < c.next {
		return fmt.Errorf("commit %d came twice; claim again to learn whether it landed", number)
	}
	do()
	c.next++
	close(c.moved)
	c.moved = make(chan struct{})
	return nil
}
