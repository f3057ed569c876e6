package rabbitmq

import (
	"context"
	"fmt"
	"time"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/source/rabbitmq/stream"
)

// verify gives a GapError unless the stream still holds the position. Reading alone would not show
// it: a subscription past the end of a recreated stream just waits.
func (l *lane) verify(ctx context.Context, m member, at position) error {
	chunk, err := m.peek(ctx, stream.Offset(at.rewind()))
	switch {
	case err != nil:
		return err
	case chunk != nil && at.missesRecordsBefore(chunk):
		return expired(l.name, at, chunk)
	case chunk != nil && at.contradictedBy(chunk):
		return m.replaced(ctx, at, chunk)
	case !at.anchored(), chunk != nil && chunk.End() > at.Chunk.ID:
		return nil
	case !m.leads():
		return l.askLeader(ctx, m, at)
	}
	if m.hasStats() {
		// A new leader holds chunks for a moment before it knows that they are committed.
		stats, err := m.session.Stats(ctx, m.name)
		if err != nil {
			return err
		}
		if stats.Written >= at.Chunk.ID {
			return errUncommitted
		}
	}
	return m.replaced(ctx, at, nil)
}

// askLeader settles whether a replica that ends before the position merely trails.
func (l *lane) askLeader(ctx context.Context, replica member, at position) error {
	short := fmt.Sprintf("the replica on %s ends before offset %d, and only the leader can tell whether it merely trails",
		replica.session.Node, at.Offset)
	if replica.leader == nil {
		return fmt.Errorf("%s: there is none at present", short)
	}
	session, err := l.source.queries.node(ctx, *replica.leader)
	if err != nil {
		return fmt.Errorf("%s: %w", short, err)
	}
	return l.verify(ctx, member{session: session, name: l.name, leader: replica.leader}, at)
}

func expired(name string, at position, oldest *stream.Chunk) error {
	return &pipeline.GapError{
		Reason: fmt.Sprintf("Gap in stream '%s': it no longer holds offset %d: retention has moved its start to offset %d",
			name, at.Offset, oldest.First),
		Resume: startOf(oldest).encode(),
	}
}

// replaced reports a stream in which the remembered chunk is gone, with the usurper in its place or nil.
//
// It resumes at the first chunk written after the remembered one: the start of a recreated stream,
// or the cut in a truncated one. A usurper that is no younger shows an unrelated log, all of it unread.
func (m member) replaced(ctx context.Context, at position, usurper *stream.Chunk) error {
	start := config.Start{Kind: "time", Time: time.UnixMilli(at.Chunk.Time + 1)}
	if usurper != nil && usurper.Time <= at.Chunk.Time {
		start = config.Start{Kind: "first"}
	}
	resume, err := m.resolve(ctx, start)
	if err != nil {
		return err
	}
	resume.NotBefore = 0
	return &pipeline.GapError{
		Reason: fmt.Sprintf("Stream '%s' rewound: it was recreated or truncated, and no longer holds the records read up to offset %d, "+
			"and its unread ones start at offset %d", m.name, at.Offset, resume.Offset),
		Resume: resume.encode(),
	}
}
