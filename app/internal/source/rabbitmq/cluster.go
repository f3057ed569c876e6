package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/source/rabbitmq/stream"
	"sluice/app/internal/tlsconfig"
)

const (
	// balancerDials leaves a random balancer over five nodes about one chance in 1,000 to miss one.
	balancerDials = 30
	// shunTime is how long a node that could not be reached is tried last.
	shunTime = time.Minute
)

// purpose is what a connection is for.
type purpose struct {
	name string
	feed bool
}

// cluster finds the way to each node.
type cluster struct {
	settings *config.RabbitMQ

	mu       sync.Mutex
	leadsTo  map[string]stream.Node // by address, as of its last dial; zero if that failed
	failedAt map[stream.Node]time.Time
}

func newCluster(settings *config.RabbitMQ) *cluster {
	return &cluster{settings: settings, leadsTo: map[string]stream.Node{}, failedAt: map[stream.Node]time.Time{}}
}

// dial looks the secrets up each time, so that rotated ones are picked up.
func (c *cluster) dial(ctx context.Context, address string, use purpose) (*stream.Conn, error) {
	options := stream.Options{
		Name:      "sluice " + use.name,
		VHost:     c.settings.VHost,
		Mechanism: c.settings.SASLMechanism,
		Heartbeat: c.settings.Heartbeat,
		ForFeed:   use.feed,
	}
	var err error
	if options.Username, err = c.settings.Username.Reveal(ctx); err != nil {
		return nil, fmt.Errorf("look up the RabbitMQ username: %w", err)
	}
	if options.Password, err = c.settings.Password.Reveal(ctx); err != nil {
		return nil, fmt.Errorf("look up the RabbitMQ password: %w", err)
	}
	if c.settings.TLS != nil {
		if options.TLS, err = tlsconfig.Load(ctx, c.settings.TLS); err != nil {
			return nil, pipeline.Stop(fmt.Errorf("load the tls settings for RabbitMQ: %w", err))
		}
	}
	conn, err := stream.Dial(ctx, address, options)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		if ctx.Err() == nil {
			c.leadsTo[address] = stream.Node{}
		}
		return nil, explainDial(err, address, c.settings)
	}
	c.leadsTo[address] = conn.Node
	return conn, nil
}

// dialAny connects to the first configured address that answers.
func (c *cluster) dialAny(ctx context.Context, use purpose) (*stream.Conn, error) {
	var failures []error
	for _, address := range c.answeringFirst() {
		conn, err := c.dial(ctx, address, use)
		// Each node would take its time to refuse the same login.
		if err == nil || ctx.Err() != nil || errors.Is(err, stream.BadCredentials) {
			return conn, err
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

func (c *cluster) answeringFirst() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return sortedByRank(c.settings.Addresses, func(address string) int {
		if node, tried := c.leadsTo[address]; tried && node == (stream.Node{}) {
			return 1
		}
		return 0
	})
}

// dialNode connects to one node, which it knows by the address that the node advertises.
func (c *cluster) dialNode(ctx context.Context, node stream.Node, use purpose) (*stream.Conn, error) {
	dial := c.dialDirectly
	if c.settings.LoadBalancer {
		dial = c.dialThroughBalancer
	}
	conn, err := dial(ctx, node, use)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		delete(c.failedAt, node)
	} else if ctx.Err() == nil {
		c.failedAt[node] = time.Now()
	}
	return conn, err
}

func (c *cluster) dialThroughBalancer(ctx context.Context, node stream.Node, use purpose) (*stream.Conn, error) {
	for range balancerDials {
		conn, err := c.dialAny(ctx, use)
		if err != nil || conn.Node == node {
			return conn, err
		}
		conn.Close()
	}
	return nil, fmt.Errorf("%d connections through the load balancer at %s all missed node %s: add the node to the balancer",
		balancerDials, strings.Join(c.settings.Addresses, ", "), node)
}

func (c *cluster) dialDirectly(ctx context.Context, node stream.Node, use purpose) (*stream.Conn, error) {
	var failures []error
	for _, address := range c.routes(node) {
		conn, err := c.dial(ctx, address, use)
		switch {
		case ctx.Err() != nil && err != nil, errors.Is(err, stream.BadCredentials):
			return nil, err
		case err != nil:
			failures = append(failures, err)
		case conn.Node == node:
			return conn, nil
		default:
			conn.Close()
			failures = append(failures, fmt.Errorf("%s leads to node %s", address, conn.Node))
		}
	}
	return nil, fmt.Errorf("cannot reach the node that advertises %s, neither there nor through %s; if it is up, "+
		"add its address to addresses, set loadBalancer: true, or correct the broker's stream.advertised_host: %w",
		node, strings.Join(c.settings.Addresses, ", "), errors.Join(failures...))
}

// routes orders the addresses that may lead to a node. Configured ones come before the advertised
// one, which behind a port mapping leads nowhere or to another broker.
func (c *cluster) routes(node stream.Node) []string {
	addresses, advertised := slices.Clone(c.settings.Addresses), node.String()
	if !slices.Contains(addresses, advertised) {
		addresses = append(addresses, advertised)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return sortedByRank(addresses, func(address string) int {
		switch reached, tried := c.leadsTo[address]; {
		case reached == node:
			return 0
		case !tried, address == advertised:
			return 1
		default:
			return 2
		}
	})
}

// preferred orders a stream's members: the leader, which never trails, unless it was just unreachable.
func (c *cluster) preferred(members stream.Members) []stream.Node {
	nodes := members.Replicas
	if members.Leader != nil {
		nodes = append([]stream.Node{*members.Leader}, nodes...)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return sortedByRank(nodes, func(node stream.Node) int {
		if time.Since(c.failedAt[node]) < shunTime {
			return 1
		}
		return 0
	})
}

func sortedByRank[T any](items []T, rank func(T) int) []T {
	return slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return rank(a) - rank(b) })
}
