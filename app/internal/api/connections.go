package api

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
)

const (
	maxConnections = 4096
	// spareConnections past the limit get one answer each, so that a sender learns the cause and a busy sluice passes its probes.
	spareConnections = 256
)

var tooManyConnections = &failure{http.StatusServiceUnavailable, fmt.Sprintf("%d connections are open already; use fewer, or add replicas", maxConnections)}

// connections refuses those past the limit at once, where the kernel would leave them waiting.
type connections struct{ open atomic.Int64 }

type spareKey struct{}

// accepted is an http.Server's ConnContext.
func (c *connections) accepted(ctx context.Context, conn net.Conn) context.Context {
	open := c.open.Add(1)
	if open <= maxConnections {
		return ctx
	}
	if open > maxConnections+spareConnections {
		_ = conn.Close() // The server finds it closed, and reports that to changed.
	}
	return context.WithValue(ctx, spareKey{}, true)
}

// changed is an http.Server's ConnState.
func (c *connections) changed(_ net.Conn, state http.ConnState) {
	if state == http.StateClosed || state == http.StateHijacked {
		c.open.Add(-1)
	}
}

func isSpare(r *http.Request) bool { return r.Context().Value(spareKey{}) != nil }
