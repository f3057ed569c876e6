package function

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/sink/function/effect"
)

const (
	// maxDueTasks bounds the memory of timers that come due together.
	maxDueTasks = 4096
	// maxLoadedBytes bounds the states and timers that wait for a call, which the loop's bound on records does not see.
	maxLoadedBytes = 16 << 20
)

// worker is the pipeline.Worker of one lane. It decides everything in the loop's goroutine, and lends
// a line to the callers only for the length of a call.
type worker struct {
	*Function
	ctx     context.Context
	session *pipeline.Session
	lane    *effect.Lane
	callers *callers
	encoder *cloudevent.Encoder
	binary  *cloudevent.Encoder

	byKey, byPartition map[string]*line
	// idle lines have tasks and wait for their turn. The turn of returned ones has its results.
	idle, returned []*line
	done           []*pipeline.Job
	resting        map[*line]*time.Timer

	waker       *effect.Waker
	dueTasks    int
	loadedBytes int
	draining    bool
	quietLog    rate.Sometimes
}

// line is the tasks that must keep their order.
type line struct {
	home  map[string]*line // nil if it will never have a second task
	name  string
	tasks []*task
	// turn is the first few tasks, while they are being tried.
	turn []*task
	// loadedBytes and answerBytes are the turn's part of the worker's and the callers'.
	loadedBytes, answerBytes int
}

// task is one event on its way to the function.
type task struct {
	// One of job and due is set.
	job   *pipeline.Job
	due   *effect.Due
	cause effect.Cause
	request

	attempts int
	// alone is set once a batch that held it has failed.
	alone bool
	result
}

// NewWorker loads the lane's timers.
func (f *Function) NewWorker(ctx context.Context, session *pipeline.Session) (pipeline.Worker, error) {
	lane, err := effect.Open(ctx, &f.effects, session)
	if err != nil {
		return nil, err
	}
	w := &worker{
		Function: f, ctx: ctx, session: session, lane: lane, callers: newCallers(ctx, f, session.Trouble),
		encoder: f.NewEncoder(), binary: cloudevent.NewEncoder(cloudevent.Options{Mode: cloudevent.Binary}),
		byKey: map[string]*line{}, byPartition: map[string]*line{}, resting: map[*line]*time.Timer{},
	}
	w.quietLog.Interval = time.Second
	w.waker = lane.NewWaker(w.callers.signal)
	return w, nil
}

func (w *worker) Wake() <-chan struct{} { return w.callers.wake }

func (w *worker) Start(job *pipeline.Job) {
	t := &task{job: job, cause: effect.Cause{Key: job.Key, Headers: job.Headers}}
	switch order := w.settings.Order; {
	case order == "key" && job.Key != nil:
		w.enqueue(t, w.byKey, job.Key)
	// The events of separate HTTP senders have no order to keep.
	case order == "none" || order == "key" && w.effects.Fleeting:
		w.enqueue(t, nil, nil)
	default:
		w.enqueue(t, w.byPartition, []byte(job.Origin.Partition))
	}
}

func (w *worker) enqueue(t *task, home map[string]*line, name []byte) {
	l := home[string(name)]
	if l == nil {
		l = &line{home: home, name: string(name)}
		if w.idle = append(w.idle, l); home != nil {
			home[l.name] = l
		}
	}
	l.tasks = append(l.tasks, t)
}

func (w *worker) Collect(effects *pipeline.Effects, done []*pipeline.Job) (_ []*pipeline.Job, err error) {
	w.done, w.returned = done, w.callers.takeReturned(w.returned)
	err = w.takeDue(effects)
	for more := true; more && (err == nil || errors.Is(err, pipeline.ErrFull)); {
		if err == nil {
			err = w.settleReturned(effects)
		}
		if failure := w.dispatch(); failure != nil {
			err = failure
		}
		// Some tasks have their result without a call.
		more = err == nil && len(w.returned) > 0
	}
	if !w.draining && w.dueTasks < maxDueTasks {
		w.waker.Set()
	}
	return w.done, err
}

func (w *worker) takeDue(effects *pipeline.Effects) error {
	if _, pending := w.lane.NextTime(); !pending || w.draining {
		return nil
	}
	for now := time.Now(); w.dueTasks < maxDueTasks; w.dueTasks++ {
		due, err := w.lane.TakeDue(w.ctx, effects, now)
		if due == nil || err != nil {
			return err
		}
		home := w.byKey
		if due.Key == nil || w.settings.Order == "none" {
			home = nil
		}
		w.enqueue(&task{due: due}, home, due.Key)
	}
	return nil
}

// dispatch begins the turn of each idle line, as far as memory allows.
func (w *worker) dispatch() error {
	ready, begun := w.idle[:0], 0
	for ; begun < len(w.idle) && !w.draining && w.loadedBytes < maxLoadedBytes; begun++ {
		l := w.idle[begun]
		switch call, err := w.beginTurn(l); {
		case err != nil:
			w.draining = true
			return err
		case call:
			l.loadedBytes = l.turn[0].loadedBytes()
			ready, w.loadedBytes = append(ready, l), w.loadedBytes+l.loadedBytes
		case len(l.turn) > 0:
			w.returned = append(w.returned, l)
		}
	}
	w.callers.add(ready)
	w.idle = slices.Delete(w.idle, 0, begun)
	return nil
}

// beginTurn picks the tasks that may share a call, or else one that has its result without a call.
func (w *worker) beginTurn(l *line) (call bool, _ error) {
	first, size := l.tasks[0], 0
	for i, t := range l.tasks[:min(len(l.tasks), w.settings.Batch)] {
		// A saga's next event needs the state that this one leaves, and a timer may yet be cancelled by it.
		if !t.wanted() || i > 0 && (w.effects.Sagas || t.due != nil || first.alone || size > maxBatchBytes) {
			break
		}
		if err := w.prepare(t); err != nil {
			return false, err
		}
		if i > 0 && (t.known || t.target != first.target) {
			break
		}
		if l.turn, size = l.tasks[:i+1], size+len(t.body); t.known {
			return false, nil
		}
	}
	return len(l.turn) > 0, nil
}

// loadedBytes is the part of a request that came from the state store.
func (t *task) loadedBytes() int {
	if t.due != nil {
		return len(t.body)
	}
	return max(len(t.body)-len(t.cause.Event), 0)
}

func (t *task) wanted() bool { return t.job == nil || t.job.Wanted() }

// load gives a task its event. It reports false if the task has its result instead.
func (w *worker) load(t *task) (ok bool, _ error) {
	if t.due != nil {
		cause, err := w.lane.Fire(w.ctx, t.due)
		if cause == nil || err != nil {
			t.result = result{known: true, void: true}
			return false, err
		}
		t.cause = *cause
	} else if t.cause.Event == nil {
		event, _, err := w.encoder.Encode(t.job.Record)
		if err != nil {
			t.result = result{known: true, err: err}
		} else {
			t.cause.Event = bytes.Clone(event)
		}
	}
	return !t.known, nil
}

func (w *worker) Drain() bool {
	w.draining = true
	return w.callers.drain() && len(w.returned) == 0
}

func (w *worker) Close() {
	w.waker.Stop()
	for _, timer := range w.resting {
		timer.Stop()
	}
	w.callers.close()
}
