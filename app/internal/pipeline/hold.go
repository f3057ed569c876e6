package pipeline

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"sluice/app/internal/record"
)

// This file decides which of a lane's partitions stand still: paused by an operator, or stopped
// by a fault that the lane's other partitions do not share.

const defaultPartitionRetry = time.Minute

var errPaused = Stop(errors.New(`it is paused; go on with "sluice resume"`))

// obey runs sessions under one state of the controls.
func (l *lane) obey(ctx context.Context) error {
	controls, current, err := l.pipeline.controls(ctx)
	if err != nil {
		return err
	}
	l.controls, l.stopped = controls, map[string]error{}
	l.progress.hold(l.controls, l.stopped)
	turn, end := context.WithCancel(ctx)
	defer end()
	defer context.AfterFunc(current, end)()
	l.endTurn = end
	if err := l.persist(turn, l.attempt); !errors.Is(err, errInterrupted) {
		return err
	}
	return nil
}

func (l *lane) isPaused() bool {
	_, divisible := l.source.(Divisible)
	return l.controls.Paused || (!divisible && l.controls.pauses(l.source.Name()))
}

// rest keeps a paused lane, so that no other replica has to take it.
func (l *lane) rest(ctx context.Context) error {
	if l.pipeline.UntilEnd {
		return errPaused
	}
	l.failures = 0
	l.progress.set(Paused)
	<-ctx.Done()
	l.progress.set(Starting)
	return nil
}

func (l *lane) holds(partition string) bool {
	return l.stopped[partition] != nil || l.controls.pauses(partition)
}

func (l *lane) open(ctx context.Context, from record.Position) (Reader, error) {
	if divisible, ok := l.source.(Divisible); ok {
		return divisible.OpenWithout(ctx, from, slices.AppendSeq(slices.Clone(l.controls.PausedPartitions), maps.Keys(l.stopped)))
	}
	return l.source.Open(ctx, from)
}

// stopPartition reports whether err concerns one partition of a lane that can go on without it.
func (l *lane) stopPartition(err error) bool {
	fault, ok := errors.AsType[*PartitionError](err)
	if _, divisible := l.source.(Divisible); !ok || !divisible || fault.Partition == everyPartition {
		return false
	}
	if len(l.stopped) == 0 && !l.pipeline.UntilEnd {
		time.AfterFunc(cmp.Or(l.pipeline.PartitionRetry, defaultPartitionRetry), l.endTurn)
	}
	l.log.Error("stopped", "error", err)
	l.stopped[fault.Partition] = err
	l.progress.noteError(err)
	l.progress.hold(l.controls, l.stopped)
	return true
}

// whyHeld gives what kept some partitions from the end.
func (l *lane) whyHeld() (err error) {
	for _, partition := range slices.Sorted(maps.Keys(l.end)) {
		if l.holds(partition) {
			err = errors.Join(err, cmp.Or(l.stopped[partition], errPaused))
		}
	}
	return err
}
