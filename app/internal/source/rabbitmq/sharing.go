package rabbitmq

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	censusInterval = 2 * time.Second
	// longestHold is the most rounds between two attempts to give lanes away.
	longestHold = 256
)

var errYielded = errors.New("the stream goes to a replica that has fewer")

// sharing spreads plain streams, which the broker would all give to the oldest replica.
//
// Every replica queues for every stream, so none is ever without an owner and failover is the
// broker's alone. A replica that has more than its share gives up those that it got last, and they
// move along their queues until they reach one with room.
type sharing struct {
	source  *source
	streams []string // sorted
	start   sync.Once

	mu      sync.Mutex
	entered int      // claims waiting or won
	held    []*claim // oldest first
}

// claim is one Acquire of a plain stream. A nil claim takes no part in sharing.
type claim struct {
	sharing *sharing
	yield   context.CancelCauseFunc
}

func newSharing(s *source) *sharing {
	return &sharing{source: s, streams: slices.Compact(slices.Sorted(slices.Values(s.settings.Streams)))}
}

func (s *sharing) enter(l *lane, yield context.CancelCauseFunc) *claim {
	if l.superStream != "" || len(s.streams) < 2 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entered++
	s.start.Do(func() { go s.run(s.source.life) })
	return &claim{s, yield}
}

func (c *claim) won() {
	if c == nil {
		return
	}
	c.sharing.mu.Lock()
	defer c.sharing.mu.Unlock()
	c.sharing.held = append(c.sharing.held, c)
}

func (c *claim) leave() {
	if c == nil {
		return
	}
	c.sharing.mu.Lock()
	defer c.sharing.mu.Unlock()
	c.sharing.entered--
	c.sharing.held = slices.DeleteFunc(c.sharing.held, func(held *claim) bool { return held == c })
}

func (s *sharing) run(ctx context.Context) {
	seats := seats{source: s.source, streams: s.streams}
	var pace pacer
	for running := true; running; running = sleep(ctx, censusInterval) {
		if entered, _ := s.counts(); entered == 0 {
			seats.leave() // the others must not keep a share free for a replica that takes none
			continue
		}
		count, err := seats.census(ctx)
		if err != nil {
			s.source.log.Debug("cannot count the replicas, so streams stay where they are", "error", err)
			continue
		}
		share := count.share(len(s.streams))
		if _, held := s.counts(); pace.due(count, held > share) {
			s.yieldAbove(share)
		}
	}
}

func (s *sharing) counts() (entered, held int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.entered, len(s.held)
}

func (s *sharing) yieldAbove(share int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.held[min(share, len(s.held)):] {
		c.yield(errYielded)
	}
}

// pacer decides in which rounds lanes are given away. Each move interrupts a lane, so it wants the
// same count twice, and it waits ever longer while lanes keep coming back.
type pacer struct {
	last   census
	yields int // since the count last changed
	hold   int // rounds left to wait
}

func (p *pacer) due(count census, overShare bool) bool {
	if count != p.last {
		*p = pacer{last: count}
		return false
	}
	if p.hold > 0 {
		p.hold--
		return false
	}
	if !overShare {
		return false
	}
	// A lane may rightly pass through every replica once.
	if p.yields++; p.yields > count.replicas {
		p.hold = min(1<<min(p.yields-count.replicas, 16), longestHold)
	}
	return true
}
