package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"time"
)

// callee is the function. It times the calls from the end of the first tenth to the last that it wants.
type callee struct {
	*httptest.Server
	wanted int
	// keys is zero if no order is promised.
	keys  int
	delay time.Duration
	ended chan error
	// answer writes the effects of event n, and verify checks them at the end. Both may be nil.
	answer func(w http.ResponseWriter, n int, body []byte) error
	verify func() error

	// begun is closed at from.
	begun chan struct{}

	mu       sync.Mutex
	seen     map[int]bool
	from, to time.Time
}

func newCallee(wanted, keys int, delay time.Duration) *callee {
	c := &callee{wanted: wanted, keys: keys, delay: delay, ended: make(chan error, 1), begun: make(chan struct{}), seen: make(map[int]bool, wanted)}
	c.Server = httptest.NewServer(c)
	return c
}

func (c *callee) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	_, id, _ := bytes.Cut(body, []byte(`"id":"`))
	id, _, _ = bytes.Cut(id, []byte(`"`))
	n, noID := strconv.Atoi(string(id))
	if time.Sleep(c.delay); c.answer != nil {
		if err := c.answer(w, n, body); err != nil {
			c.end(err)
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err != nil || noID != nil || !bytes.Contains(body, []byte(`"token":"`)):
		c.end(fmt.Errorf("not the event of an order: %s", body))
	case c.seen[n]:
		c.end(fmt.Errorf("event %d came twice", n))
		return
	case c.keys > 0 && n >= c.keys && !c.seen[n-c.keys]:
		c.end(fmt.Errorf("event %d came before the one of its key that precedes it had ended", n))
	}
	c.seen[n] = true
	if len(c.seen) == c.wanted/10+1 {
		c.from = time.Now()
		close(c.begun)
	}
	if len(c.seen) == c.wanted {
		c.to = time.Now()
		c.end(nil)
	}
}

// end keeps the first result.
func (c *callee) end(err error) {
	select {
	case c.ended <- err:
	default:
	}
}

// timeCalls measures the job that start makes, which must call c.
func (a *arena) timeCalls(ctx context.Context, c *callee, start func(*callee) (job, error)) (throughput, error) {
	defer c.Close()
	j, err := start(c)
	if err != nil {
		return throughput{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("the function did not get %d calls within %s", c.wanted, patience))
	defer cancel()
	select {
	case <-c.begun:
	case <-ctx.Done():
	}
	result, err := a.spend(j, func() (int, error) {
		select {
		case err := <-c.ended:
			return c.wanted - c.wanted/10 - 1, err
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	})
	if err == nil {
		result.elapsed = c.to.Sub(c.from)
		if c.verify != nil {
			err = c.verify()
		}
	}
	return result, errors.Join(err, j.stop(context.WithoutCancel(ctx)))
}
