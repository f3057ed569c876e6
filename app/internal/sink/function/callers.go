package function

import (
	"cmp"
	"context"
	"sync"
	"time"

	"sluice/app/internal/sink/function/target"
	"sluice/components/wait"
)

const (
	// gatherTime lets results gather while the callers have enough to do, which spares the loop a round for each.
	gatherTime = 2 * time.Millisecond
	// A function that cannot be reached is tried with one call at a time, this far apart.
	firstProbe = 100 * time.Millisecond
	lastProbe  = 2 * time.Second
	// maxHeldAnswerBytes of effects that wait for a commit put off further calls.
	maxHeldAnswerBytes = 16 << 20
)

// callers are the goroutines that make one lane's calls. They wait out outages by themselves.
type callers struct {
	function *Function
	ctx      context.Context
	cancel   func()
	trouble  func(error)
	running  sync.WaitGroup
	wake     chan struct{}
	gather   *time.Timer

	mu       sync.Mutex
	queues   []queue // by target, so that one's outage holds up no other
	returned []*line
	// answerBytes are those of the lines that have been returned and not yet settled.
	answerBytes int
	draining    bool
}

type queue struct {
	// timers go before the backlog of records, so that they are on time.
	timers, records []*line
	// callers run for this queue, and busy ones are in a call.
	callers, busy int
	outage        error
	probeAfter    time.Duration
	resting       bool
}

func (q *queue) waiting() int { return len(q.timers) + len(q.records) }

func (q *queue) front() *[]*line {
	if len(q.timers) > 0 {
		return &q.timers
	}
	return &q.records
}

func (q *queue) pop() {
	from := q.front()
	(*from)[0] = nil
	*from = (*from)[1:]
}

func newCallers(ctx context.Context, function *Function, trouble func(error)) *callers {
	c := &callers{function: function, trouble: trouble, wake: make(chan struct{}, 1), queues: make([]queue, len(function.targets))}
	c.ctx, c.cancel = context.WithCancel(ctx)
	c.gather = time.AfterFunc(gatherTime, c.signal)
	return c
}

func (c *callers) signal() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *callers) add(lines []*line) {
	if len(lines) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range lines {
		if q := &c.queues[l.turn[0].target]; l.turn[0].due != nil {
			q.timers = append(q.timers, l)
		} else {
			q.records = append(q.records, l)
		}
	}
	c.hireAll()
}

// free takes the size of answers that have been settled.
func (c *callers) free(answerBytes int) {
	if answerBytes == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answerBytes -= answerBytes
	c.hireAll()
}

func (c *callers) hireAll() {
	for i := range c.queues {
		c.hire(&c.queues[i])
	}
}

// most is how many calls a queue may have in flight.
func (c *callers) most(q *queue) int {
	switch {
	case c.draining || q.resting || c.answerBytes >= maxHeldAnswerBytes:
		return 0
	case q.outage != nil:
		return 1
	}
	return cap(c.function.slots)
}

func (c *callers) hire(q *queue) {
	for ; q.callers < min(c.most(q), q.busy+q.waiting()); q.callers++ {
		c.running.Go(func() { c.run(q) })
	}
}

func (c *callers) run(q *queue) {
	caller := target.NewCaller(c.ctx)
	defer caller.Close()
	var lines []*line
	var tasks []*task
	for {
		// The slot comes first, so that no call begins long after it was last found to be wanted.
		select {
		case c.function.slots <- struct{}{}:
		case <-c.ctx.Done():
			return
		}
		if lines, tasks = c.take(q, lines[:0], tasks[:0]); len(lines) == 0 {
			<-c.function.slots
			return
		}
		outage := c.function.call(caller, tasks)
		<-c.function.slots
		c.finish(q, lines, outage)
	}
}

// take gives what goes into one call. With nothing, the caller is dismissed.
func (c *callers) take(q *queue, lines []*line, tasks []*task) ([]*line, []*task) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for size := 0; q.waiting() > 0 && q.busy < c.most(q) && c.ctx.Err() == nil; q.pop() {
		l := (*q.front())[0]
		if !l.turn[len(l.turn)-1].wanted() {
			c.returned = append(c.returned, l)
			c.signal()
			continue
		}
		for _, t := range l.turn {
			size += len(t.body)
		}
		if len(tasks) > 0 && (len(tasks)+len(l.turn) > c.function.settings.Batch || size > maxBatchBytes || tasks[0].alone || l.turn[0].alone) {
			break
		}
		lines, tasks = append(lines, l), append(tasks, l.turn...)
	}
	if len(lines) == 0 {
		q.callers--
	} else {
		q.busy++
	}
	return lines, tasks
}

func (c *callers) finish(q *queue, lines []*line, outage error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	q.busy--
	if outage != nil {
		// At the back, so that an event that brings the function down is not every probe.
		q.records = append(q.records, lines...)
		c.rest(q, outage)
		c.signal()
		return
	}
	if q.outage != nil {
		q.outage, q.probeAfter = nil, 0
		c.showTrouble()
		c.hire(q)
	}
	for _, l := range lines {
		for _, t := range l.turn {
			l.answerBytes += t.answerBytes
		}
		c.answerBytes += l.answerBytes
	}
	if c.draining || q.waiting() < cap(c.function.slots) {
		c.signal()
	} else if len(c.returned) == 0 {
		c.gather.Reset(gatherTime)
	}
	c.returned = append(c.returned, lines...)
}

func (c *callers) rest(q *queue, outage error) {
	if q.resting || c.ctx.Err() != nil {
		return
	}
	q.outage, q.resting, q.probeAfter = outage, true, min(max(2*q.probeAfter, firstProbe), lastProbe)
	c.showTrouble()
	time.AfterFunc(wait.Jitter(q.probeAfter), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		q.resting = false
		c.hire(q)
	})
}

func (c *callers) showTrouble() {
	var outage error
	for i := range c.queues {
		outage = cmp.Or(outage, c.queues[i].outage)
	}
	c.trouble(outage)
}

// giveBack returns a line without a call.
func (c *callers) giveBack(l *line) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.returned = append(c.returned, l)
	c.signal()
}

func (c *callers) takeReturned(to []*line) []*line {
	c.mu.Lock()
	defer c.mu.Unlock()
	to = append(to, c.returned...)
	clear(c.returned)
	c.returned = c.returned[:0]
	return to
}

// drain begins no more calls, and reports whether all have been returned and taken.
func (c *callers) drain() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.draining = true
	for i := range c.queues {
		if c.queues[i].busy > 0 {
			return false
		}
	}
	return len(c.returned) == 0
}

func (c *callers) close() {
	c.drain()
	c.cancel()
	c.running.Wait()
	c.gather.Stop()
}
