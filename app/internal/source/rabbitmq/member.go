package rabbitmq

import (
	"context"
	"errors"
	"math"

	"sluice/app/internal/config"
	"sluice/app/internal/source/rabbitmq/stream"
)

var errUncommitted = errors.New("the broker does not yet know which of its records are committed")

// member is one node's copy of a stream.
type member struct {
	session *stream.Session
	name    string
	leader  *stream.Node // nil during an election
}

func (m member) leads() bool { return m.leader != nil && *m.leader == m.session.Node }

func (m member) peek(ctx context.Context, from stream.From) (*stream.Chunk, error) {
	return m.session.Peek(ctx, m.name, from)
}

func (m member) hasStats() bool { return m.session.Version.AtLeast(3, 11) }

// newest gives the last committed chunk, of whatever type, or nil if the stream is empty.
func (m member) newest(ctx context.Context) (*stream.Chunk, error) {
	if !m.hasStats() {
		known, err := m.peek(ctx, stream.Last())
		if err == nil && known == nil {
			known, err = m.peek(ctx, stream.First())
		}
		if err != nil || known == nil {
			return nil, err
		}
		return searchNewest(known, func(offset int64) (*stream.Chunk, error) { return m.peek(ctx, stream.Offset(offset)) })
	}
	stats, err := m.session.Stats(ctx, m.name)
	if err != nil || stats.Committed < 0 && stats.Written < 0 {
		return nil, err
	}
	if stats.Committed < 0 {
		return nil, errUncommitted
	}
	chunk, err := m.peek(ctx, stream.Offset(stats.Committed))
	if err == nil && chunk == nil {
		return nil, errUncommitted
	}
	return chunk, err
}

// searchNewest goes from any chunk to the end. Last is not enough: tracking chunks may follow it.
// Once an offset is known to have lain beyond the end, reaching it suffices, so publishers cannot
// keep the search going.
func searchNewest(newest *stream.Chunk, peek func(offset int64) (*stream.Chunk, error)) (*stream.Chunk, error) {
	beyond := int64(math.MaxInt64)
	for stride := int64(0); newest.End() < beyond; stride = min(2*stride+1, 1<<40) {
		probe := newest.End() + min(stride, (beyond-1-newest.End())/2)
		chunk, err := peek(probe)
		if err != nil {
			return nil, err
		}
		if chunk == nil || chunk.End() <= probe {
			beyond = probe
		}
		if chunk != nil && chunk.End() > newest.End() {
			newest = chunk
		}
	}
	return newest, nil
}

// resolve turns a start into a real offset. The end is taken first, so that a record written
// meanwhile falls after it.
func (m member) resolve(ctx context.Context, start config.Start) (position, error) {
	newest, err := m.newest(ctx)
	if err != nil {
		return position{}, err
	}
	at, from := endOf(newest), stream.First()
	switch start.Kind {
	case "next":
		return at, nil
	case "last":
		from = stream.Last()
	case "offset":
		if start.Offset >= at.Offset {
			at.Offset = start.Offset
			return at, nil
		}
		from = stream.Offset(start.Offset)
	case "time":
		at.NotBefore = max(0, start.Time.UnixMilli())
		from = stream.Time(at.NotBefore)
	}
	chunk, err := m.peek(ctx, from)
	if err == nil && chunk == nil && newest != nil && (start.Kind == "first" || start.Kind == "offset") {
		return position{}, errUncommitted
	}
	if err != nil || chunk == nil || chunk.First >= at.Offset || chunk.Time < at.NotBefore {
		return at, err
	}
	at = startOf(chunk)
	if start.Kind == "offset" {
		at.Offset = max(at.Offset, start.Offset)
	}
	return at, nil
}
