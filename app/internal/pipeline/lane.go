package pipeline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"sluice/app/internal/record"
	"sluice/components/commit"
	"sluice/components/wait"
)

// rivalPoll is how often a lane that another replica writes looks at the stored position.
const rivalPoll = 2 * time.Second

var (
	errReachedEnd  = errors.New("reached the end")
	errInterrupted = errors.New("interrupted before the end")
)

// lane decides when to run a session, and what to do about how it ended.
type lane struct {
	pipeline     *Pipeline
	source       Lane
	scope        string
	topics       Topics
	log          *slog.Logger
	badRecordLog rate.Sometimes
	badRecords   int // tells how many the log has left out
	progress     progress

	controls Controls
	stopped  map[string]error // the partitions that a Divisible lane goes on without
	endTurn  func()           // has obey begin again

	end      record.Offsets // set under UntilEnd
	failures int            // since the last commit
	result   error
}

func (l *lane) run(ctx context.Context) error {
	err := l.persist(ctx, l.own)
	if errors.Is(err, errReachedEnd) {
		if err = l.whyHeld(); err == nil {
			l.log.Info("reached the end", "offsets", l.end)
			return nil
		}
	}
	return fmt.Errorf("partition %s: %w", l.source.Name(), err)
}

// persist repeats attempt until ctx ends or, under UntilEnd, the lane is done or stopped.
func (l *lane) persist(ctx context.Context, attempt func(context.Context) error) error {
	for {
		err := attempt(ctx)
		switch {
		case errors.Is(err, errReachedEnd):
			return err
		case l.pipeline.UntilEnd && needsPerson(err):
			l.progress.fail(l.log, err)
			return err
		case ctx.Err() != nil:
			return errInterrupted
		case err != nil:
			l.progress.fail(l.log, err)
			l.failures++
			if !sleep(ctx, retryWait(l.failures-1, err)) {
				return errInterrupted
			}
		}
	}
}

// own keeps the lane for as long as the broker leaves it here, through any outage of the sink.
func (l *lane) own(ctx context.Context) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if l.pipeline.UntilEnd {
		if l.end == nil {
			if l.end, err = l.source.End(ctx); err != nil {
				return err
			}
		}
		go l.watchForEnd(ctx, cancel)
	}
	owned, release, err := l.acquire(ctx)
	if err == nil {
		defer release()
		l.progress.own(true)
		defer l.progress.own(false)
		l.progress.setUnlessFailing(Starting)
		err = l.persist(owned, l.obey)
	}
	switch {
	case errors.Is(context.Cause(ctx), errReachedEnd):
		return errReachedEnd
	case errors.Is(err, errInterrupted) && ctx.Err() == nil:
		l.log.Info("gave up the partition", "reason", context.Cause(owned))
		l.progress.setUnlessFailing(Starting)
		return nil
	}
	return err
}

// acquire shows only a wait that lasts as standing by, so that a failing lane does not look healthy
// each time that it is acquired again.
func (l *lane) acquire(ctx context.Context) (context.Context, func(), error) {
	var standby *time.Timer
	defer func() {
		if standby != nil {
			standby.Stop()
		}
	}()
	return l.source.Acquire(ctx, func() { standby = time.AfterFunc(rivalPoll/2, func() { l.progress.set(Standby) }) })
}

// attempt runs one session. After any error the next one resumes from the stored position.
func (l *lane) attempt(ctx context.Context) error {
	err := runSession(ctx, l)
	l.progress.trouble(l.log, nil)
	if l.stopPartition(err) {
		return nil
	}
	if tooLarge, ok := errors.AsType[*commit.TooLargeError](err); ok {
		if l.topics.learn(tooLarge) {
			return nil
		}
		return Stop(fmt.Errorf("a commit was refused as over %d bytes; raise the size limits of the sidecar and the pubsub", tooLarge.Limit))
	}
	// A person may have raised a limit by the next attempt.
	l.topics.forgetLimits()
	if errors.Is(err, commit.ErrFenced) {
		l.log.Warn("lost the claim; standing by", "error", err)
		return l.standBy(ctx, err)
	}
	return err
}

// standBy waits while a rival moves the position. Claiming back at once, rivals would abort each
// other's transactions for ever, so the wait grows until it is long enough for one to commit.
func (l *lane) standBy(ctx context.Context, fenced error) error {
	_, last := l.progress.get()
	l.failures++
	for pause := rivalPoll << min(l.failures, 4) / 4; sleep(ctx, wait.Jitter(pause)); pause = max(pause, rivalPoll) {
		stored, err := l.pipeline.Store.Position(ctx, l.scope)
		switch {
		case err != nil:
			return err
		case !bytes.Equal(stored, last):
			last, l.failures = stored, 0
			l.progress.moveTo(stored)
			l.progress.set(Standby)
		case l.failures > 3:
			// Nobody is moving records, and that must not look healthy.
			return fenced
		default:
			return nil
		}
	}
	return nil
}

// watchForEnd ends a wait for a lane that another replica brings to the end.
func (l *lane) watchForEnd(ctx context.Context, end context.CancelCauseFunc) {
	for sleep(ctx, rivalPoll) {
		if status, _ := l.progress.get(); status.State != Standby {
			continue
		}
		if stored, err := l.pipeline.Store.Position(ctx, l.scope); err == nil && l.reaches(stored, func(string) bool { return false }) {
			end(errReachedEnd)
		}
	}
}

func (l *lane) isAtEnd(position record.Position) bool { return l.reaches(position, l.holds) }

func (l *lane) reaches(position record.Position, excused func(partition string) bool) bool {
	if l.end == nil || len(position) == 0 {
		return false
	}
	offsets, err := l.source.Offsets(position)
	for partition, end := range l.end {
		if offsets[partition] < end && !excused(partition) {
			return false
		}
	}
	return err == nil
}
