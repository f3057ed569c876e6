package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sluice/app/internal/source/rabbitmq/stream"
)

// seatWait is how long a free seat takes to be granted, at most. The broker tells only the winner of
// an election, so a taken seat shows by silence. A wrong guess can only misplace lanes for a while.
const seatWait = 300 * time.Millisecond

// census is what a replica knows of its peers. Rank counts from zero.
type census struct{ rank, replicas int }

// share splits lanes exactly: the lowest ranks take the remainder.
func (c census) share(lanes int) int {
	if c.rank >= c.replicas {
		return 0
	}
	share := lanes / c.replicas
	if c.rank < lanes%c.replicas {
		share++
	}
	return share
}

// seats counts replicas with single active consumer alone. Each sits on the lowest free one of a row
// of numbered groups, so its seat is its rank and the first free seat is the number of replicas.
// The row has one seat a stream, since more replicas than that have nothing to do.
type seats struct {
	source  *source
	streams []string

	seat   *stream.Candidate // nil without one
	host   string            // the stream whose groups these are
	number int
}

func (s *seats) census(ctx context.Context) (census, error) {
	host, err := s.findHost(ctx)
	if err != nil {
		return census{}, err
	}
	if host != s.host || s.seat != nil && s.seat.Err() != nil {
		s.leave()
	}
	s.host = host
	replicas := 0
	for ; replicas < len(s.streams); replicas++ {
		if s.seat != nil && s.number == replicas {
			continue
		}
		free, err := s.try(ctx, replicas)
		if err != nil {
			return census{}, err
		}
		if free == nil {
			continue
		}
		if s.seat != nil && s.number < replicas {
			free.Withdraw()
			break
		}
		s.leave()
		s.seat, s.number = free, replicas
	}
	if s.seat == nil {
		return census{rank: replicas, replicas: replicas}, nil
	}
	return census{rank: s.number, replicas: replicas}, nil
}

// findHost picks the first stream that exists, which is the same one for every replica.
func (s *seats) findHost(ctx context.Context) (name string, err error) {
	for _, name = range s.streams {
		if _, err = s.source.members(ctx, name); !errors.Is(err, stream.NoSuchStream) {
			break
		}
	}
	return name, err
}

// try gives the seat if it is free, and else nil.
func (s *seats) try(ctx context.Context, number int) (*stream.Candidate, error) {
	candidate, err := s.source.stand(ctx, s.host, fmt.Sprintf("%s/seat-%d", s.source.group, number), "")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, seatWait)
	defer cancel()
	if _, err = candidate.Await(ctx); err == nil {
		return candidate, nil
	}
	candidate.Withdraw()
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, nil
	}
	return nil, err
}

func (s *seats) leave() {
	if s.seat != nil {
		s.seat.Withdraw()
		s.seat = nil
	}
}
