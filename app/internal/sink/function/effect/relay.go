package effect

import (
	"context"
	"errors"
	"fmt"

	"sluice/app/internal/pipeline"
	"sluice/components/commit"
)

// This file carries deferred messages from a lane that can keep nothing to one that can.

// relay writes the entry that another lane will store.
func (c *change) relay(alarm Alarm) error {
	value, err := (&Entry{Alarms: []Alarm{alarm}}).encode()
	if err != nil {
		return err
	}
	if len(value) > commit.MaxValueBytes {
		return fmt.Errorf("it comes to %d bytes as stored, and a deferred message may have %d; send less", len(value), commit.MaxValueBytes)
	}
	return c.effects.Publish(c.session.Topics.Add(*c.settings.Relay), &commit.Record{Time: c.now.UnixMilli(), Value: value})
}

// Keep stores what a lane with Settings.Relay has written.
func (l *Lane) Keep(ctx context.Context, effects *pipeline.Effects, relayed []byte) error {
	entry, err := DecodeEntry("", relayed)
	if err != nil || len(entry.Alarms) != 1 || entry.Alarms[0].Deferred == nil {
		return &pipeline.BadRecordError{Cause: errors.New("it is no deferred message of this version; only sluice may write to this topic")}
	}
	return l.change(ctx, effects, new(Cause), func(c *change) error { return c.later(entry.Alarms[0]) })
}
