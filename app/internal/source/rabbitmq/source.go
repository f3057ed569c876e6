// Package rabbitmq reads RabbitMQ streams and super streams. Each stream is one lane.
package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"log/slog"
	"math"
	"net/url"
	"sync"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/app/internal/source/rabbitmq/stream"
)

type source struct {
	settings *config.RabbitMQ
	group    string
	log      *slog.Logger

	life    context.Context
	end     context.CancelCauseFunc
	cluster *cluster
	// Elections have connections of their own, so that a failed query costs no lane its owner.
	queries, elections *sessions
	sharing            *sharing
	noteNoElections    sync.Once

	mu    sync.Mutex
	lanes map[string]*lane
	// founded are the super streams whose partitions have been listed.
	founded map[string]bool
}

// New makes a source that connects when it is first used. Replicas with the same group, or the
// same settings.ConsumerName if that is set, share the lanes.
func New(settings *config.RabbitMQ, group string, log *slog.Logger) pipeline.Source {
	if settings.ConsumerName != "" {
		group = settings.ConsumerName
	}
	s := &source{settings: settings, group: group, log: log, lanes: map[string]*lane{}, founded: map[string]bool{}}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.cluster = newCluster(settings)
	s.queries = newSessions(s.life, s.cluster, purpose{name: group + " queries"})
	s.elections = newSessions(s.life, s.cluster, purpose{name: group + " elections"})
	s.sharing = newSharing(s)
	return s
}

func (s *source) Lanes(ctx context.Context) ([]pipeline.Lane, error) {
	var (
		lanes    []pipeline.Lane
		failures []error
		listed   = map[string]bool{}
	)
	add := func(name, superStream string, index int32) {
		if !listed[name] { // a stream may be bound twice, or also be listed by itself
			listed[name] = true
			lanes = append(lanes, s.lane(name, superStream, index))
		}
	}
	for _, name := range s.settings.Streams {
		add(name, "", stableHash(name))
	}
	for _, superStream := range s.settings.SuperStreams {
		partitions, err := s.partitions(ctx, superStream)
		failures = append(failures, err)
		for index, name := range partitions {
			add(name, superStream, int32(index))
		}
		s.mu.Lock()
		s.founded[superStream] = s.founded[superStream] || err == nil
		s.mu.Unlock()
	}
	return lanes, errors.Join(failures...)
}

func (s *source) partitions(ctx context.Context, superStream string) ([]string, error) {
	session, err := s.queries.anyNode(ctx)
	if err != nil {
		return nil, err
	}
	if !session.Version.AtLeast(3, 11) {
		return nil, lacksFeature("superStreams", "3.11", session.Version)
	}
	partitions, err := session.Partitions(ctx, superStream)
	if errors.Is(err, stream.NoSuchStream) || err == nil && len(partitions) == 0 {
		return nil, pipeline.Stop(fmt.Errorf("virtual host %q has no super stream %q, or it has no partitions: "+
			"create it, or correct superStreams or vhost", s.settings.VHost, superStream))
	}
	if err != nil {
		return nil, fmt.Errorf("list the partitions of super stream %q: %w", superStream, err)
	}
	return partitions, nil
}

func (s *source) lane(name, superStream string, index int32) *lane {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lanes[name] == nil {
		origin := record.Origin{
			Name:      name,
			Partition: name,
			Index:     index,
			URI:       "/rabbitmq/" + url.PathEscape(s.settings.VHost) + "/" + url.PathEscape(name),
			EventType: "com.rabbitmq.stream.message",
		}
		if superStream != "" {
			origin.Name = superStream
		}
		s.lanes[name] = &lane{source: s, name: name, superStream: superStream, origin: origin, added: s.founded[superStream]}
	}
	return s.lanes[name]
}

func stableHash(name string) int32 {
	hash := fnv.New32a()
	hash.Write([]byte(name))
	return int32(hash.Sum32() & math.MaxInt32)
}

// Close gives up every lane. Readers have their own connections and are closed by their users.
func (s *source) Close() {
	s.end(errors.New("the source is closed"))
	s.elections.close()
	s.queries.close()
}
