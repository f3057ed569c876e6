package effect

import "time"

// clockCheck is how soon a change of the system's clock is noticed.
const clockCheck = time.Second

// Waker tells a lane's worker when to call TakeDue. It must be stopped.
type Waker struct {
	lane  *Lane
	timer *time.Timer
	at    time.Time
}

// NewWaker calls wake at once, for what came due while the lane had no owner, and then as Set arranges.
func (l *Lane) NewWaker(wake func()) *Waker { return &Waker{lane: l, timer: time.AfterFunc(0, wake)} }

// Set arranges a call for the lane's first entry, unless one comes by then anyway.
func (w *Waker) Set() {
	next, pending := w.lane.NextTime()
	if !pending {
		return
	}
	now := time.Now()
	if wait := min(next.Sub(now), clockCheck); !w.at.After(now) || now.Add(wait).Before(w.at) {
		w.at = now.Add(wait)
		w.timer.Reset(wait)
	}
}

// Stop drops the call that is arranged.
func (w *Waker) Stop() { w.timer.Stop() }
