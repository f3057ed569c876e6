package bus

import (
	"context"
	"errors"
	"time"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/sink/function/effect"
)

// keeper is the pipeline.Worker that stores deferred messages, and sends each when it is due.
type keeper struct {
	ctx     context.Context
	lane    *effect.Lane
	waiting []*pipeline.Job
	wake    chan struct{}
	waker   *effect.Waker
}

// NewKeeper loads the messages that the lane holds.
func NewKeeper(ctx context.Context, settings *effect.Settings, session *pipeline.Session) (pipeline.Worker, error) {
	lane, err := effect.Open(ctx, settings, session)
	if err != nil {
		return nil, err
	}
	k := &keeper{ctx: ctx, lane: lane, wake: make(chan struct{}, 1)}
	k.waker = lane.NewWaker(k.signal)
	return k, nil
}

func (k *keeper) signal() {
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

func (k *keeper) Start(job *pipeline.Job) {
	k.waiting = append(k.waiting, job)
	k.signal()
}

func (k *keeper) Wake() <-chan struct{} { return k.wake }

func (k *keeper) Collect(effects *pipeline.Effects, done []*pipeline.Job) ([]*pipeline.Job, error) {
	defer k.waker.Set()
	// Only a timer would be given back, and this lane has none.
	if _, err := k.lane.TakeDue(k.ctx, effects, time.Now()); err != nil {
		return done, err
	}
	for ; len(k.waiting) > 0; k.waiting = k.waiting[1:] {
		job := k.waiting[0]
		if !job.Wanted() {
			continue
		}
		err := k.lane.Keep(k.ctx, effects, job.Value)
		if bad, ok := errors.AsType[*pipeline.BadRecordError](err); ok {
			job.Fault = bad.Cause
		} else if err != nil {
			return done, err
		}
		done = append(done, job)
	}
	return done, nil
}

func (*keeper) Drain() bool { return true }
func (k *keeper) Close()    { k.waker.Stop() }
