package function

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/app/internal/sink/function/effect"
	"sluice/app/internal/sink/function/target"
)

// This file decides what follows from an attempt.

func (w *worker) settleReturned(effects *pipeline.Effects) (err error) {
	settled, answerBytes := 0, 0
	for _, l := range w.returned {
		if err = w.settle(l, effects); err != nil {
			break
		}
		settled++
		w.loadedBytes, answerBytes = w.loadedBytes-l.loadedBytes, answerBytes+l.answerBytes
		l.loadedBytes, l.answerBytes = 0, 0
	}
	w.callers.free(answerBytes)
	w.returned = slices.Delete(w.returned, 0, settled)
	return err
}

// settle ends a line's turn. After ErrFull it goes on where it was.
func (w *worker) settle(l *line, effects *pipeline.Effects) error {
	delete(w.resting, l)
	for ; len(l.turn) > 0 && l.turn[0].known; l.turn, l.tasks = l.turn[1:], l.tasks[1:] {
		t := l.turn[0]
		if pause, again := w.retries(l); again {
			// The next turn makes the request anew, and until then nothing counts its memory.
			l.turn, t.request = nil, request{}
			w.resting[l] = time.AfterFunc(pause, func() { w.callers.giveBack(l) })
			return nil
		}
		if err := w.conclude(t, effects); err != nil {
			return err
		}
		if l.tasks[0] = nil; t.job == nil {
			w.dueTasks--
			continue
		}
		if w.done = append(w.done, t.job); t.job.Fault != nil && t.job.StopsIfBad() {
			// The line keeps its name and gets no more turns, so that nothing overtakes the record.
			return nil
		}
	}
	if l.turn = nil; len(l.tasks) > 0 {
		w.idle = append(w.idle, l)
	} else {
		delete(l.home, l.name)
	}
	return nil
}

// retries reports whether the first task of a turn is tried again, and counts the attempt if so.
func (w *worker) retries(l *line) (pause time.Duration, again bool) {
	t := l.turn[0]
	if t.err == nil {
		return 0, false
	}
	failure, _ := errors.AsType[*target.Failure](t.err)
	if failure != nil {
		pause = failure.RetryAfter
	}
	if t.shared {
		// Nobody knows which event was at fault, so each is now tried by itself.
		for _, t := range l.turn {
			t.alone = true
		}
		return pause, true
	}
	if failure == nil || failure.Final || t.attempts+1 >= w.settings.Attempts {
		return 0, false
	}
	t.attempts++
	backoff := w.settings.Backoff
	for i := 1; i < t.attempts && 0 < backoff && backoff < w.settings.MaxBackoff; i++ {
		backoff = min(2*backoff, w.settings.MaxBackoff)
	}
	w.quietLog.Do(func() { w.session.Log.Warn("an attempt failed", "attempt", t.attempt, "error", t.err) })
	return max(pause, backoff+rand.N(backoff/4+1)), true
}

var noEffects = new(effect.Document)

// conclude adds the effects of a task that gets no more attempts now, or gives it its Fault.
func (w *worker) conclude(t *task, effects *pipeline.Effects) error {
	switch {
	case t.void:
		return nil
	case t.held:
		err := w.lane.Hold(w.ctx, effects, &t.cause)
		if !isBad(err) {
			return err
		}
		t.err = err
	case t.err == nil && t.document == nil && t.due == nil && !w.effects.Sagas:
		return nil
	case t.err == nil:
		document := t.document
		if document == nil {
			document = noEffects
		}
		err := w.lane.Apply(w.ctx, effects, &t.cause, document)
		if !isBad(err) {
			return err
		}
		t.err = badAnswer(err)
	}
	if postponed, err := w.postpone(t, effects); postponed || err != nil {
		return err
	}
	if errors.As(t.err, new(missingSagaError)) && w.settings.Saga.OnMissing == "ignore" {
		w.quietLog.Do(func() {
			w.session.Log.Warn("ignoring an event whose saga is not open", "saga", string(t.cause.Key), "type", t.cause.Event.Attribute("type"))
		})
		return w.lane.Dismiss(w.ctx, effects, &t.cause)
	}
	fault := &fault{t.err, max(t.attempt, 1)}
	if t.job == nil {
		return w.lane.Abandon(w.ctx, effects, &t.cause, fault)
	}
	t.job.Fault = fault
	return nil
}

func isBad(err error) bool { return err != nil && errors.As(err, new(*pipeline.BadRecordError)) }

// failedBefore gives the earlier rounds of a redelivered event.
func (t *task) failedBefore() effect.Redelivery {
	if alarm := t.cause.Alarm; alarm != nil && alarm.Redelivery != nil {
		return *alarm.Redelivery
	}
	return effect.Redelivery{}
}

// postpone is the second level of retries. It also gives a saga time to open.
func (w *worker) postpone(t *task, effects *pipeline.Effects) (postponed bool, _ error) {
	failure, failed := errors.AsType[*target.Failure](t.err)
	rounds := t.failedBefore().Rounds
	if rounds >= len(w.settings.Redeliver) || !w.lane.KeepsTimers() || (!failed || failure.Final) && !errors.As(t.err, new(missingSagaError)) {
		return false, nil
	}
	again := &effect.Redelivery{Event: t.cause.Event, Rounds: rounds + 1, Attempts: t.attempt}
	if t.job != nil {
		again.Letter = effect.LetterOf(t.job.Record)
	} else {
		again.Letter = w.lane.Letter(&t.cause)
	}
	err := w.lane.Postpone(w.ctx, effects, &t.cause, again, w.settings.Redeliver[rounds])
	if isBad(err) {
		t.err = fmt.Errorf("%w; it is too large to be stored for redelivery", t.err)
		return false, nil
	}
	return err == nil, err
}

// fault is why an event is a bad record.
type fault struct {
	cause    error
	attempts int
}

func (f *fault) Error() string {
	if f.attempts == 1 {
		return f.cause.Error()
	}
	return fmt.Sprintf("after %d attempts: %v", f.attempts, f.cause)
}

// Headers implements record.Annotated, with the names that Knative gives a dead letter.
func (f *fault) Headers() (headers []record.Header) {
	add := func(name, value string) {
		headers = append(headers, record.Header{Key: []byte(name), Value: []byte(value)})
	}
	add("sluice-attempts", strconv.Itoa(f.attempts))
	if failure, ok := errors.AsType[*target.Failure](f.cause); ok {
		if add("knativeerrordest", failure.Function); failure.Status != 0 {
			add("knativeerrorcode", strconv.Itoa(failure.Status))
			add("knativeerrordata", base64.StdEncoding.EncodeToString([]byte(failure.Body)))
		}
	}
	return headers
}
