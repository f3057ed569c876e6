package target

import (
	"context"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

// Caller makes one call after another. They share a context and a timer, which are costly to make.
type Caller struct {
	parent context.Context
	// ctx is nil before the first call and after a timeout.
	ctx       context.Context
	cancel    func()
	timeout   *time.Timer
	connected atomic.Bool
	// using is closed when ctx ends, by whoever takes it out.
	using *atomic.Pointer[connection]
}

// NewCaller gives a Caller whose calls end with ctx. It must be closed.
func NewCaller(ctx context.Context) *Caller { return &Caller{parent: ctx} }

// Close frees the Caller's context.
func (c *Caller) Close() {
	if c.ctx != nil {
		c.cancel()
	}
}

func (c *Caller) begin(timeout time.Duration) context.Context {
	c.connected.Store(false)
	if c.ctx != nil {
		c.timeout.Reset(timeout)
		return c.ctx
	}
	c.ctx, c.cancel = context.WithCancel(httptrace.WithClientTrace(c.parent, &httptrace.ClientTrace{
		GetConn: func(string) { c.connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { c.connected.Store(true) },
	}))
	using := new(atomic.Pointer[connection])
	context.AfterFunc(c.ctx, func() {
		if conn := using.Swap(nil); conn != nil {
			conn.Close()
		}
	})
	c.using, c.timeout = using, time.AfterFunc(timeout, c.cancel)
	return c.ctx
}

func (c *Caller) end() (timedOut bool) {
	if timedOut = !c.timeout.Stop(); timedOut {
		c.ctx = nil
	}
	return timedOut
}
