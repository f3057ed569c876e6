package effect

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice/app/internal/pipeline"
)

// change gathers what one cause does, so that the lane's memory follows only if the effects take it all.
type change struct {
	*Lane
	ctx     context.Context
	effects *pipeline.Effects
	cause   *Cause
	lineage lineage
	now     time.Time
	ids     uint64
	// entries are nil where they are to be deleted.
	entries map[string]*Entry
}

var errNoStore = errors.New("timers and delays need pubsub.kafka-txn with state.kafka-txn and, unless they are a saga's, a source other than http or a redrive")

func (l *Lane) change(ctx context.Context, effects *pipeline.Effects, cause *Cause, do func(*change) error) error {
	c := &change{Lane: l, ctx: ctx, effects: effects, cause: cause, now: time.Now(), entries: map[string]*Entry{}}
	type write struct {
		key   string
		value []byte
		due   int64
	}
	var writes []write
	if err := effects.Together(func() (err error) {
		if cause.Alarm != nil {
			if pending, err := c.endAlarm(); err != nil || !pending {
				return err
			}
		}
		if err := do(c); err != nil {
			return err
		}
		for key, entry := range c.entries {
			w := write{key: key}
			if entry != nil {
				if w.value, err = entry.encode(); err != nil {
					return err
				}
				w.due = entry.Due
			} else if _, exists := l.store.index[key]; !exists {
				continue
			}
			if err := effects.Set([]byte(key), w.value); err != nil {
				return err
			}
			writes = append(writes, w)
		}
		return nil
	}); err != nil {
		return err
	}
	for _, w := range writes {
		l.store.put(w.key, w.value, w.due)
	}
	if l.store != nil {
		l.store.age(effects)
	}
	return nil
}

// endAlarm reports false for an alarm that was cancelled while its call ran. That call then counts for nothing.
func (c *change) endAlarm() (pending bool, err error) {
	entry, err := c.store.get(c.ctx, c.cause.entry)
	if entry == nil {
		return false, err
	}
	at := slices.IndexFunc(entry.Alarms, func(a Alarm) bool { return a.ID == c.cause.Alarm.ID && a.Due == c.cause.Alarm.Due })
	if at < 0 {
		return false, nil
	}
	if entry.Alarms = slices.Delete(entry.Alarms, at, at+1); !isSaga(c.cause.entry) {
		entry = nil
	}
	c.entries[c.cause.entry] = entry
	return true, nil
}

// refuse blames a part of the document.
func refuse(part string, err error) error {
	if err == nil {
		return nil
	}
	return &pipeline.BadRecordError{Cause: fmt.Errorf("%s: %w", part, err)}
}

func (c *change) apply(d *Document) error {
	if d.Acts() {
		c.lineage = lineageOf(c.cause.Event)
	}
	if err := c.applyMessages(d); err != nil {
		return err
	}
	if !c.settings.Sagas {
		if d.State != nil || d.Complete {
			return refuse("state and complete", errors.New("the pipeline keeps no state; set sink.function.saga"))
		}
		return c.applyTimers(d, nil)
	}
	key := SagaKey(string(c.cause.Key))
	if d.Complete {
		if c.entries[key] = nil; len(d.Timers) > 0 {
			return refuse("timers", errors.New("a saga that is complete has none; send a message with after"))
		}
		return nil
	}
	if _, open := c.store.index[key]; open && d.State == nil && len(d.Timers)+len(d.Cancel) == 0 {
		return nil
	}
	if c.entries[key] == nil {
		stored, err := c.store.get(c.ctx, key)
		if err != nil {
			return err
		}
		c.entries[key] = cmp.Or(stored, new(Entry))
	}
	if d.State != nil {
		c.entries[key].State = d.State
	}
	return c.applyTimers(d, c.entries[key])
}

func (c *change) applyMessages(d *Document) error {
	if d.Event != nil {
		m, err := c.adopt(d.Event)
		if err == nil {
			err = c.publish(c.effects, &m, c.now)
		}
		return refuse("the event", err)
	}
	var replies []Outgoing
	if d.Reply != nil {
		replies = []Outgoing{*d.Reply}
	}
	for _, list := range []struct {
		intent   Intent
		messages []Outgoing
	}{{Sent, d.Send}, {Published, d.Publish}, {Replied, replies}} {
		for i := range list.messages {
			if err := c.send(list.intent, &list.messages[i]); err != nil {
				return refuse(fmt.Sprintf("%s[%d]", list.intent, i), err)
			}
		}
	}
	return nil
}

func (c *change) send(intent Intent, out *Outgoing) error {
	due, err := out.due(c.now)
	if err != nil {
		return err
	}
	m, err := c.compose(intent, out, c.now.UnixMilli())
	if err != nil {
		return err
	}
	if !out.isSet() {
		return c.publish(c.effects, &m, c.now)
	}
	if _, err := c.topic(m.Topic); err != nil {
		return err
	}
	// A mistake must not wait until the message is due.
	if _, _, _, err := c.format.Encode(&m); err != nil {
		return err
	}
	return c.later(Alarm{Due: due, Deferred: &m})
}

// later stores an alarm that nothing can cancel.
func (c *change) later(alarm Alarm) error {
	if c.settings.Relay != nil {
		return c.relay(alarm)
	}
	if c.store == nil {
		return errNoStore
	}
	alarm.ID = rand.Text()
	c.entries[laterPrefix+alarm.ID] = &Entry{Alarms: []Alarm{alarm}}
	return nil
}

// applyTimers keeps them in saga or, if that is nil, each under its name and the cause's key.
func (c *change) applyTimers(d *Document, saga *Entry) error {
	if len(d.Timers)+len(d.Cancel) == 0 {
		return nil
	}
	if c.store == nil {
		return refuse("timers", errNoStore)
	}
	// A timer replaces any other of its name.
	set := map[string]*Alarm{}
	for _, name := range d.Cancel {
		set[name] = nil
	}
	alarms := make([]Alarm, len(d.Timers))
	for i := range d.Timers {
		var err error
		if alarms[i], err = c.alarmOf(&d.Timers[i]); err != nil {
			return refuse(fmt.Sprintf("timers[%d]", i), err)
		}
		set[alarms[i].Name] = &alarms[i]
	}
	if saga != nil {
		saga.Alarms = slices.DeleteFunc(saga.Alarms, func(a Alarm) bool {
			_, replaced := set[a.Name]
			return replaced
		})
		for i := range alarms {
			if set[alarms[i].Name] == &alarms[i] {
				saga.Alarms = append(saga.Alarms, alarms[i])
			}
		}
		return nil
	}
	for name, alarm := range set {
		var entry *Entry
		if alarm != nil {
			alarm.Key = c.cause.Key
			entry = &Entry{Alarms: []Alarm{*alarm}}
		}
		c.entries[timerKey(c.cause.Key, name)] = entry
	}
	return nil
}

func (c *change) alarmOf(timer *Timer) (alarm Alarm, err error) {
	alarm = Alarm{
		ID: c.nextID(), Name: cmp.Or(timer.Name, timer.Type), Data: timer.Data, Headers: flowing(c.cause.Headers),
		Correlation: c.lineage.correlation, TraceParent: c.lineage.traceParent, TraceState: c.lineage.traceState,
	}
	if timer.Type != alarm.Name {
		alarm.Type = timer.Type
	}
	if timer.Type == "" || !timer.isSet() {
		return alarm, errors.New("it needs a type, and after or at")
	}
	if alarm.Due, err = timer.due(c.now); err == nil {
		_, err = c.eventOf(&alarm, c.cause.Key)
	}
	return alarm, err
}
