package effect

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/pipeline"
)

// Due is an entry whose time has come.
type Due struct {
	// Key is the one whose order its event must keep.
	Key   []byte
	entry string
}

func isSaga(key string) bool { return strings.HasPrefix(key, SagaPrefix) }

// NextTime tells when TakeDue will have something to do.
func (l *Lane) NextTime() (_ time.Time, ok bool) {
	if l.store == nil {
		return time.Time{}, false
	}
	first, ok := l.store.first()
	return time.UnixMilli(first.due), ok
}

// TakeDue sends the deferred messages whose time has come, until it meets a timer or a redelivery,
// which it gives. It gives nil when nothing is due.
func (l *Lane) TakeDue(ctx context.Context, effects *pipeline.Effects, now time.Time) (*Due, error) {
	for l.store != nil {
		first, ok := l.store.first()
		if !ok || first.due > now.UnixMilli() {
			break
		}
		due := &Due{entry: first.key}
		if escaped, ok := strings.CutPrefix(first.key, SagaPrefix); ok {
			id, err := url.QueryUnescape(escaped)
			l.store.dequeue(first.key)
			due.Key = []byte(id)
			return due, err
		}
		entry, err := l.store.get(ctx, first.key)
		switch {
		case err != nil:
			return nil, err
		case entry == nil || len(entry.Alarms) == 0:
			l.store.dequeue(first.key)
		case entry.Alarms[0].Deferred != nil:
			if err := l.release(ctx, effects, &Cause{Alarm: &entry.Alarms[0], entry: first.key}); err != nil {
				return nil, err
			}
		default:
			l.store.dequeue(first.key)
			due.Key = entry.Alarms[0].Key
			return due, nil
		}
	}
	return nil, nil
}

func (l *Lane) release(ctx context.Context, effects *pipeline.Effects, cause *Cause) error {
	m := cause.Alarm.Deferred
	err := l.change(ctx, effects, cause, func(c *change) error { return refuse("a deferred message", l.publish(effects, m, c.now)) })
	if bad, ok := errors.AsType[*pipeline.BadRecordError](err); ok {
		cause.Event, cause.Key, cause.Headers = m.Event, m.Key, m.Headers
		return l.Abandon(ctx, effects, cause, bad.Cause)
	}
	return err
}

// Fire gives the event of a Due, or nil if it has been cancelled or put off since. The alarm stays until
// Apply, Dismiss, Postpone or Abandon ends it.
func (l *Lane) Fire(ctx context.Context, due *Due) (_ *Cause, err error) {
	entry, err := l.store.get(ctx, due.entry)
	if entry == nil || len(entry.Alarms) == 0 {
		return nil, err
	}
	if entry.Due > time.Now().UnixMilli() {
		// The clock may have been set back.
		l.store.requeue(due.entry, entry.Due)
		return nil, nil
	}
	alarm := &entry.Alarms[0]
	cause := &Cause{Key: due.Key, Headers: alarm.Headers, Alarm: alarm, entry: due.entry}
	if alarm.Redelivery != nil {
		cause.Event = alarm.Redelivery.Event
	} else {
		cause.Event, err = l.eventOf(alarm, due.Key)
	}
	return cause, err
}

func (l *Lane) eventOf(timer *Alarm, key []byte) (cloudevent.Event, error) {
	event := l.draft(timer.ID, cmp.Or(timer.Type, timer.Name), timer.Due, timer.Data).With("timer", timer.Name).
		With("correlationid", timer.Correlation).With("traceparent", timer.TraceParent).With("tracestate", timer.TraceState)
	if len(timer.Data) > 0 {
		event = event.With("datacontenttype", "application/json")
	}
	if cloudevent.IsString(key) {
		event = event.With("partitionkey", string(key))
	}
	return l.check(event)
}
