package stream

import (
	"context"
	"sync/atomic"
)

// Members are the nodes that hold a stream. Leader is nil during an election.
type Members struct {
	Leader   *Node
	Replicas []Node
}

// Members asks where a stream is.
func (s *Session) Members(ctx context.Context, stream string) (Members, error) {
	reply, err := s.call(ctx, newRequest(keyMetadata).u32(1).str(stream))
	if err != nil {
		return Members{}, err
	}
	return parseMembers(reply)
}

func parseMembers(reply *fields) (Members, error) {
	nodes := map[uint16]Node{}
	for range reply.count() {
		reference := reply.u16()
		nodes[reference] = Node{reply.str(), int(reply.u32())}
	}
	reply.count()
	reply.str()
	if err := reply.status(); err != nil {
		return Members{}, err
	}
	var members Members
	if leader, known := nodes[reply.u16()]; known {
		members.Leader = &leader
	}
	for range reply.count() {
		if replica, known := nodes[reply.u16()]; known {
			members.Replicas = append(members.Replicas, replica)
		}
	}
	return members, reply.err
}

// Partitions lists the streams of a super stream, in order.
func (s *Session) Partitions(ctx context.Context, superStream string) ([]string, error) {
	reply, err := s.ask(ctx, newRequest(keyPartitions).str(superStream))
	if err != nil {
		return nil, err
	}
	return reply.strings(), reply.err
}

// Stats holds the first offsets of a member's oldest, newest committed and newest written chunk.
// Each is -1 if there is no such chunk or the member does not know yet.
type Stats struct{ First, Committed, Written int64 }

// Stats needs RabbitMQ 3.11: older brokers close the connection.
func (s *Session) Stats(ctx context.Context, stream string) (Stats, error) {
	reply, err := s.ask(ctx, newRequest(keyStreamStats).str(stream))
	if err != nil {
		return Stats{}, err
	}
	return parseStats(reply)
}

func parseStats(reply *fields) (Stats, error) {
	stats := Stats{-1, -1, -1}
	for range reply.count() {
		switch name, value := reply.str(), reply.i64(); name {
		case "first_chunk_id":
			stats.First = value
		case "committed_chunk_id":
			stats.Committed = value
		case "last_chunk_id":
			stats.Written = value
		}
	}
	return stats, reply.err
}

// Peek gives the header of the first chunk that a subscription would get, or nil if it would wait.
//
// It needs no timer: the broker sends what it has before it reads the next request, so a chunk
// comes before the reply to Unsubscribe or not at all.
func (s *Session) Peek(ctx context.Context, stream string, from From) (*Chunk, error) {
	var id uint8
	select {
	case id = <-s.freeIDs:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	var (
		found   atomic.Pointer[Chunk]
		dropped atomic.Bool
	)
	sub := &subscription{
		stream:  stream,
		onChunk: func(chunk Chunk) { found.Store(&chunk) },
		onDrop:  func() { dropped.Store(true) },
	}
	if err := s.subscribe(ctx, id, sub, subscribeRequest(id, stream, from, 1)); err != nil {
		return nil, err
	}
	select {
	case <-s.unsubscribe(id):
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if dropped.Load() {
		return nil, ErrDropped
	}
	return found.Load(), s.Err()
}
