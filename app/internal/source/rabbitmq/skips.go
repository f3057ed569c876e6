package rabbitmq

import (
	"context"

	"sluice/app/internal/source/rabbitmq/stream"
)

// skips accounts for the chunks that a broker's Bloom filter holds back without a word.
// It asks the member that the feed reads from, because another may be ahead.
type skips struct {
	member member
	feed   *stream.Feed

	checked uint64        // the feed's arrivals when retention was last ruled out
	newest  *stream.Chunk // as of the last call of Drain
}

// checkRetention tells the filter's jump from retention's. One question covers all that had arrived.
func (s *skips) checkRetention(ctx context.Context, at position) error {
	if s.checked == s.feed.Arrivals() {
		return nil
	}
	stats, err := s.member.session.Stats(ctx, s.member.name)
	if err != nil {
		return err
	}
	if stats.First > at.Offset {
		oldest, err := s.member.peek(ctx, stream.First())
		if err != nil {
			return err
		}
		if oldest != nil && at.missesRecordsBefore(oldest) {
			return expired(s.member.name, at, oldest)
		}
	}
	s.checked = s.feed.Arrivals()
	return nil
}

// passedTail is called while the feed is idle. It gives the newest chunk once the broker has shown
// that it filtered out everything from the position up to and including that chunk, and else nil.
func (s *skips) passedTail(ctx context.Context, at position) (*stream.Chunk, error) {
	if s.feed.Drained() && s.newest.End() > at.Offset {
		return s.newest, s.checkRetention(ctx, at)
	}
	if s.feed.Draining() {
		return nil, nil
	}
	stats, err := s.member.session.Stats(ctx, s.member.name)
	if err != nil || stats.Committed < 0 || stats.Committed == at.Chunk.ID && s.covers(at) {
		return nil, err
	}
	newest, err := s.member.peek(ctx, stream.Offset(stats.Committed))
	if err != nil || newest == nil {
		return nil, err
	}
	if s.newest = newest; newest.End() <= at.Offset {
		return nil, nil
	}
	return nil, s.feed.Drain()
}

// covers reports whether the position is known to be past the end of its own chunk.
func (s *skips) covers(at position) bool {
	return s.newest != nil && fingerprintOf(s.newest) == at.Chunk && s.newest.End() <= at.Offset
}
