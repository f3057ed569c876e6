package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sluice/app/internal/record"
)

func nameOf(r *record.Record) BadRecord {
	return BadRecord{Partition: r.Origin.Partition, Offset: r.Offset, Stamp: string(r.Stamp)}
}

func (s *session) stopsAtBadRecord() bool {
	return s.deadLetter == nil && s.refuser == nil && !s.pipeline.SkipBadRecords
}

func (s *session) stopsAt(bad *record.Record) bool {
	return s.stopsAtBadRecord() && !slices.Contains(s.controls.Skips, nameOf(bad))
}

// putAside deals with a record whose Fault is set. Its error is ErrFull or stops the partition.
func (s *session) putAside(ctx context.Context, bad *record.Record, effects *Effects) error {
	name, cause := nameOf(bad), bad.Fault
	stop := func(format string, err error) error {
		return Stop(&PartitionError{name.Partition, &name, fmt.Errorf("bad record at offset %d of %s"+format, name.Offset, name.Partition, err)})
	}
	what := "skipping a bad record"
	switch {
	case s.stopsAt(bad) && s.pipeline.HasNoDeadLetterSetting:
		return stop(`: %w; remove the cause, or pass it with "sluice skip"`, cause)
	case s.stopsAt(bad):
		return stop(`: %w; pass it with "sluice skip", or set deadLetter to put such records aside`, cause)
	case slices.Contains(s.controls.Skips, name):
	case s.deadLetter != nil:
		letter := *bad
		if bad.Original != nil {
			letter = *bad.AsRead()
			letter.Fault = cause
		}
		if _, err := s.deadLetter.Write(ctx, []record.Record{letter}, effects); errors.As(err, new(*BadRecordError)) {
			return stop(" cannot be put aside: %w", err)
		} else if err != nil {
			return err
		}
		what = "putting a bad record aside"
	case s.refuser != nil:
		s.refuser.Refuse(name.Offset, cause)
		what = "refusing a bad record"
	}
	effects.tally.BadRecords++
	s.badRecords++
	s.badRecordLog.Do(func() {
		s.log.Warn(what, "from", name.Partition, "offset", name.Offset, "cause", cause, "soFar", s.badRecords)
	})
	return nil
}
