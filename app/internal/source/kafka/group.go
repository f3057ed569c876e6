package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"sluice/app/internal/record"
)

var errReassigned = errors.New("the consumer group gave the lane to another replica")

// group is the lanes' side of the consumer group. Its member runs from the first Acquire on.
type group struct {
	source         *Source
	sessionTimeout time.Duration
	// changed wakes the member.
	changed chan struct{}
	life    context.Context
	end     func()
	running sync.WaitGroup
	start   sync.Once

	mu    sync.Mutex
	seats map[int]*seat
	// unmirrored are the last committed positions that the group has not been told of, by lane.
	unmirrored map[int]record.Position
}

// seat is a lane that this replica waits for or holds.
type seat struct {
	// answer gets nil when the lane is granted.
	answer chan error
	revoke context.CancelCauseFunc
	held   bool
}

func newGroup(s *Source, sessionTimeout time.Duration) *group {
	g := &group{source: s, sessionTimeout: sessionTimeout, changed: make(chan struct{}, 1), seats: map[int]*seat{}, unmirrored: map[int]record.Position{}}
	g.life, g.end = context.WithCancel(context.Background())
	return g
}

func (g *group) explain(err error) error {
	return explain(err, fmt.Sprintf("group %q", g.source.options.Group))
}

func (g *group) change(do func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	do()
	select {
	case g.changed <- struct{}{}:
	default:
	}
}

func (g *group) acquire(ctx context.Context, lane int, queued func()) (context.Context, func(), error) {
	owned, revoke := context.WithCancelCause(ctx)
	s := &seat{answer: make(chan error, 1), revoke: revoke}
	g.change(func() { g.seats[lane] = s })
	g.start.Do(func() { g.running.Go((&member{group: g}).run) })
	release := func() {
		revoke(nil)
		g.change(func() {
			if g.seats[lane] == s {
				delete(g.seats, lane)
			}
		})
	}
	for {
		var err error
		select {
		case err = <-s.answer:
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
		switch {
		case err == nil:
			return owned, release, nil
		case errors.Is(err, errReassigned):
			queued()
			queued = func() {}
		default:
			release()
			return nil, nil, err
		}
	}
}

// tell replaces an answer that has not been taken. It is called under the group's lock.
func (s *seat) tell(answer error) {
	select {
	case <-s.answer:
	default:
	}
	s.answer <- answer
}

// claims gives the lanes that this replica wants, and those of them that it has not let go of.
func (g *group) claims() (c claims) {
	g.mu.Lock()
	defer g.mu.Unlock()
	c.Wanted = slices.Sorted(maps.Keys(g.seats))
	c.Held = slices.DeleteFunc(slices.Clone(c.Wanted), func(lane int) bool { return !g.seats[lane].held })
	return c
}

// settle grants the assigned lanes and revokes the others, whose waiters are told why.
func (g *group) settle(assigned []int, why error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for lane, s := range g.seats {
		switch ours := slices.Contains(assigned, lane); {
		case ours && !s.held:
			s.held = true
			s.tell(nil)
		case !ours && s.held:
			s.revoke(why)
		case !ours:
			s.tell(why)
		}
	}
}

func (g *group) mirrorLater(lane int, at record.Position) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.unmirrored[lane] = at
}

// mirrorWith hands over the unmirrored positions. If that fails, they wait for the next time,
// unless their lane may have another owner by then.
func (g *group) mirrorWith(send func(map[int]record.Position) error) error {
	g.mu.Lock()
	taken := maps.Clone(g.unmirrored)
	clear(g.unmirrored)
	g.mu.Unlock()
	if len(taken) == 0 {
		return nil
	}
	err := send(taken)
	g.mu.Lock()
	defer g.mu.Unlock()
	for lane, at := range taken {
		if s := g.seats[lane]; err != nil && (s != nil && s.held || g.life.Err() != nil) && g.unmirrored[lane] == nil {
			g.unmirrored[lane] = at
		}
	}
	return err
}

func (g *group) close() {
	g.end()
	g.running.Wait()
}
