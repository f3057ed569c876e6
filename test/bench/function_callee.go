package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"time"
)

// callRate is calls a second.
type callRate float64

func (r callRate) String() string { return fmt.Sprintf("%.0f calls/s", float64(r)) }

func medianCalls(runs []callRate) callRate {
	return callRate(median(runs, func(r callRate) float64 { return float64(r) }))
}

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

	mu       sync.Mutex
	seen     map[int]bool
	from, to time.Time
}

func newCallee(wanted, keys int, delay time.Duration) *callee {
	c := &callee{wanted: wanted, keys: keys, delay: delay, ended: make(chan error, 1), seen: make(map[int]bool, wanted)}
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
	case c.keys > 0 && n >= c.keys && !c.seen[n-c.keys]:
		c.end(fmt.Errorf("event %d came before the one of its key that precedes it had ended", n))
	}
	c.seen[n] = true
	if len(c.seen) == c.wanted/10+1 {
		c.from = time.Now()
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

func measureCalls(ctx context.Context, c *callee, start func(*callee) (job, error)) (callRate, error) {
	defer c.Close()
	j, err := start(c)
	if err != nil {
		return 0, err
	}
	select {
	case err = <-c.ended:
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(patience):
		err = fmt.Errorf("the function did not get %d calls within %s", c.wanted, patience)
	}
	if err == nil && c.verify != nil {
		err = c.verify()
	}
	if err != nil {
		return 0, errors.Join(j.explain(err), j.stop(ctx))
	}
	spent, err := cpuTime(j.processes...)
	log.Printf("the caller took %.1f µs of CPU time a call, its start included", float64(spent.Microseconds())/float64(c.wanted))
	return callRate(float64(c.wanted-c.wanted/10-1) / c.to.Sub(c.from).Seconds()), errors.Join(err, j.stop(ctx))
}
