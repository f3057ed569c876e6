package rabbitmq

import (
	"context"
	"sync/atomic"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/app/internal/source/rabbitmq/stream"
)

// lane is one stream.
type lane struct {
	source      *source
	name        string
	superStream string // empty for a plain stream
	origin      record.Origin
	// added marks a partition that came while sluice ran, so that all of it is newer than the start.
	added bool

	parked atomic.Pointer[parkedCandidate]
	// scanTimedOut is set when a filtered feed went silent. The broker answers nothing while it skips
	// chunks, so a very long run of them would time out again and again. The next feed is unfiltered.
	scanTimedOut atomic.Bool
}

func (l *lane) Name() string { return l.name }

func (l *lane) Offsets(encoded record.Position) (record.Offsets, error) {
	at, err := decodePosition(encoded)
	if err != nil {
		return nil, l.explain(err)
	}
	return record.Offsets{l.name: at.Offset}, nil
}

func (l *lane) Start(ctx context.Context) (record.Position, error) {
	m, err := l.member(ctx)
	if err != nil {
		return nil, l.explain(err)
	}
	start := l.source.settings.Start
	if l.added && start.Kind != "time" {
		start = config.Start{Kind: "first"}
	}
	at, err := m.resolve(ctx, start)
	if err != nil {
		return nil, l.explain(err)
	}
	if start.Kind == "offset" && at.Offset > start.Offset {
		l.source.log.Warn("retention has removed the start offset, so reading begins at the oldest record",
			"stream", l.name, "start", start.Offset, "oldest", at.Offset)
	}
	return at.encode(), nil
}

func (l *lane) Seek(ctx context.Context, _ record.Position, _ string, to pipeline.Target) (record.Position, error) {
	m, err := l.member(ctx)
	if err != nil {
		return nil, l.explain(err)
	}
	if !to.Time.IsZero() {
		at, err := m.resolve(ctx, config.Start{Kind: "time", Time: to.Time})
		if err != nil {
			return nil, l.explain(err)
		}
		return at.encode(), nil
	}
	var first, end, at position
	for _, place := range []struct {
		found *position
		kind  string
	}{{&first, "first"}, {&end, "next"}, {&at, "offset"}} {
		if *place.found, err = m.resolve(ctx, config.Start{Kind: place.kind, Offset: max(to.Offset, 0)}); err != nil {
			return nil, l.explain(err)
		}
	}
	if at.Offset != to.Offset || to.Offset > end.Offset {
		return nil, &pipeline.RangeError{Partition: l.name, Offset: to.Offset, First: first.Offset, End: end.Offset}
	}
	return at.encode(), nil
}

func (l *lane) End(ctx context.Context) (record.Offsets, error) {
	m, err := l.member(ctx)
	if err != nil {
		return nil, l.explain(err)
	}
	newest, err := m.newest(ctx)
	if err != nil {
		return nil, l.explain(err)
	}
	return record.Offsets{l.name: endOf(newest).Offset}, nil
}

func (l *lane) Open(ctx context.Context, from record.Position) (pipeline.Reader, error) {
	r, err := l.open(ctx, from)
	if err != nil {
		return nil, l.explain(err)
	}
	return r, nil
}

func (l *lane) open(ctx context.Context, from record.Position) (*reader, error) {
	at, err := decodePosition(from)
	if err != nil {
		return nil, err
	}
	m, err := l.member(ctx)
	if err != nil {
		return nil, err
	}
	if err := l.verify(ctx, m, at); err != nil {
		return nil, err
	}
	conn, err := l.source.cluster.dialNode(ctx, m.session.Node, purpose{name: l.source.group + " reads " + l.name, feed: true})
	if err != nil {
		return nil, err
	}
	var bloom *stream.Filter
	if filter := l.source.settings.Filter; filter != nil && !l.scanTimedOut.Swap(false) {
		bloom = &stream.Filter{Values: filter.Values, MatchUnfiltered: filter.MatchUnfiltered}
	}
	feed, err := stream.NewFeed(ctx, conn, l.name, stream.Offset(at.rewind()), bloom)
	if err != nil {
		return nil, err
	}
	r := newReader(l, feed, at)
	if bloom != nil {
		r.skips = &skips{member: m, feed: feed}
	}
	return r, nil
}

func (s *source) members(ctx context.Context, name string) (stream.Members, error) {
	session, err := s.queries.anyNode(ctx)
	if err != nil {
		return stream.Members{}, err
	}
	return session.Members(ctx, name)
}

// member picks the node to ask about the stream and to read it from.
func (l *lane) member(ctx context.Context) (member, error) {
	members, err := l.source.members(ctx, l.name)
	if err != nil {
		return member{}, err
	}
	session, err := l.source.queries.member(ctx, members)
	if err != nil {
		return member{}, err
	}
	if l.source.settings.Filter != nil && !session.Version.AtLeast(3, 13) {
		return member{}, lacksFeature("filter", "3.13", session.Version)
	}
	return member{session: session, name: l.name, leader: members.Leader}, nil
}
