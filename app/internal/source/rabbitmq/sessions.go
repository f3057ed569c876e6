package rabbitmq

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/singleflight"

	"sluice/app/internal/source/rabbitmq/stream"
)

// sessions holds shared connections: one to each node in use, and more once those are full.
type sessions struct {
	life    context.Context
	cluster *cluster
	use     purpose
	dials   singleflight.Group

	mu   sync.Mutex
	open []*stream.Session
}

func newSessions(life context.Context, cluster *cluster, use purpose) *sessions {
	return &sessions{life: life, cluster: cluster, use: use}
}

func (p *sessions) anyNode(ctx context.Context) (*stream.Session, error) {
	return p.get(ctx, "",
		func(*stream.Session) bool { return true },
		func() (*stream.Conn, error) { return p.cluster.dialAny(p.life, p.use) })
}

func (p *sessions) node(ctx context.Context, node stream.Node) (*stream.Session, error) {
	return p.get(ctx, node.String(),
		func(s *stream.Session) bool { return s.Node == node && s.HasRoom() },
		func() (*stream.Conn, error) { return p.cluster.dialNode(p.life, node, p.use) })
}

// member connects to a node that holds the stream.
func (p *sessions) member(ctx context.Context, members stream.Members) (*stream.Session, error) {
	var failures []error
	for _, node := range p.cluster.preferred(members) {
		session, err := p.node(ctx, node)
		if err == nil || ctx.Err() != nil {
			return session, err
		}
		failures = append(failures, err)
	}
	if failures == nil {
		return nil, errors.New("no node that holds it is running")
	}
	return nil, errors.Join(failures...)
}

// get lets the lanes that need the same connection at the same time share one dial.
func (p *sessions) get(ctx context.Context, key string, suits func(*stream.Session) bool, dial func() (*stream.Conn, error)) (*stream.Session, error) {
	if session := p.find(suits); session != nil {
		return session, nil
	}
	dialled := p.dials.DoChan(key, func() (any, error) {
		if session := p.find(suits); session != nil {
			return session, nil
		}
		conn, err := dial()
		if err != nil {
			return nil, err
		}
		return p.add(conn)
	})
	select {
	case result := <-dialled:
		session, _ := result.Val.(*stream.Session)
		return session, result.Err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (p *sessions) find(suits func(*stream.Session) bool) *stream.Session {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open = slices.DeleteFunc(p.open, func(s *stream.Session) bool { return s.Err() != nil })
	if i := slices.IndexFunc(p.open, suits); i >= 0 {
		return p.open[i]
	}
	return nil
}

func (p *sessions) add(conn *stream.Conn) (*stream.Session, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		conn.Close()
		return nil, context.Cause(p.life)
	}
	session := stream.NewSession(conn)
	p.open = append(p.open, session)
	return session, nil
}

func (p *sessions) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, session := range p.open {
		session.Close()
	}
	p.open = nil
}
