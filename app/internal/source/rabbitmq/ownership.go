package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"sluice/app/internal/source/rabbitmq/stream"
)

// parkingTime is how long an elected candidate waits for the next Acquire before it makes way.
const parkingTime = 3 * time.Second

var (
	errNoElections    = errors.New("the broker lacks single active consumer")
	errLeaderChanging = errors.New("its leader is changing")
)

func (l *lane) Acquire(ctx context.Context, queued func()) (context.Context, func(), error) {
	candidate, err := l.candidate(ctx)
	if errors.Is(err, errNoElections) {
		l.source.noteNoElections.Do(func() {
			l.source.log.Warn("RabbitMQ before 3.11 has no single active consumer, so replicas do not share streams and rely on fencing alone")
		})
		owned, release := context.WithCancel(ctx)
		return owned, release, nil
	}
	if err != nil {
		return nil, nil, l.explain(err)
	}
	owned, end := context.WithCancelCause(ctx)
	claim := l.source.sharing.enter(l, end)
	queued()
	term, err := candidate.Await(ctx)
	if err != nil {
		claim.leave()
		candidate.Withdraw()
		return nil, nil, l.explain(err)
	}
	claim.won()
	stopWatching := context.AfterFunc(term, func() { end(l.explain(context.Cause(term))) })
	return owned, sync.OnceFunc(func() {
		stopWatching()
		end(context.Canceled)
		claim.leave()
		if errors.Is(context.Cause(term), stream.ErrDeposed) {
			l.park(candidate)
		} else {
			candidate.Withdraw()
		}
	}), nil
}

func (l *lane) candidate(ctx context.Context) (*stream.Candidate, error) {
	if parked := l.parked.Swap(nil); parked != nil {
		if parked.Err() == nil {
			return parked.Candidate, nil
		}
		parked.Withdraw()
	}
	return l.source.stand(ctx, l.name, l.source.group, l.superStream)
}

// stand joins a single active consumer group on a stream.
//
// The group is named after the stream's leader too. When a node dies, the broker keeps the consumers
// that were connected to it active for a minute, which would leave the stream unread. A change of
// leader ends every subscription, so all replicas move to the new group together.
func (s *source) stand(ctx context.Context, name, group, superStream string) (*stream.Candidate, error) {
	members, err := s.members(ctx, name)
	if err != nil {
		return nil, err
	}
	if members.Leader == nil {
		return nil, errLeaderChanging
	}
	group = fmt.Sprintf("%s@%08x", group, stableHash(members.Leader.String()))
	candidate, err := s.standAmong(ctx, members, name, group, superStream)
	if err != nil {
		return nil, err
	}
	// A change of leader just before the subscription would leave this replica alone in the old group.
	now, err := s.members(ctx, name)
	if err == nil && (now.Leader == nil || *now.Leader != *members.Leader) {
		err = errLeaderChanging
	}
	if err != nil {
		candidate.Withdraw()
		return nil, err
	}
	return candidate, nil
}

func (s *source) standAmong(ctx context.Context, members stream.Members, name, group, superStream string) (*stream.Candidate, error) {
	for {
		session, err := s.elections.member(ctx, members)
		if err != nil {
			return nil, err
		}
		if !session.Version.AtLeast(3, 11) {
			return nil, errNoElections
		}
		if candidate, err := session.Stand(ctx, name, group, superStream); !errors.Is(err, stream.ErrFull) {
			return candidate, err
		}
	}
}

// parkedCandidate is a new value each time, so that a timer from an earlier parking cannot match.
type parkedCandidate struct{ *stream.Candidate }

// park keeps a deposed candidate's place for the next Acquire. The broker gives a partition to a
// place in the queue, so going to the back would move the winner up and depose it in turn, for ever.
func (l *lane) park(candidate *stream.Candidate) {
	parked := &parkedCandidate{candidate}
	if earlier := l.parked.Swap(parked); earlier != nil {
		earlier.Withdraw()
	}
	go func() {
		if _, err := candidate.Await(l.source.life); err == nil {
			sleep(l.source.life, parkingTime)
		}
		if l.parked.CompareAndSwap(parked, nil) {
			candidate.Withdraw()
		}
	}()
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
