package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sluice/app/internal/record"
)

// drainTimeout bounds the last commit after a stop. The Dapr CLI kills an app 5 s after SIGTERM.
const drainTimeout = 4 * time.Second

// runSession claims a lane and moves its records until the first error. When ctx ends, it
// commits what it has read.
func runSession(ctx context.Context, l *lane) error {
	committer, position, err := l.pipeline.Store.Claim(ctx, l.scope)
	if err != nil {
		return err
	}
	defer l.pipeline.Budget.join()()
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWriting()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(drainTimeout, stopWriting) })()
	store := func(position record.Position) error {
		return <-committer.Commit(writing, &Effects{Position: position}, false)
	}

	if len(position) == 0 {
		// "next" and "last" move: without this, a restart before the first record would skip some.
		if position, err = l.source.Start(ctx); err != nil {
			return err
		}
		if err := store(position); err != nil {
			return err
		}
	}
	for {
		l.progress.moveTo(position)
		err := readFrom(ctx, writing, l, committer, position)
		gap, isGap := errors.AsType[*GapError](err)
		if !isGap {
			return err
		}
		if !l.pipeline.ContinueAtGap {
			return Stop(fmt.Errorf("%w; to go on with what the source holds, set onGap: continue", gap))
		}
		l.log.Warn("going on after a gap", "gap", gap)
		position = gap.Resume
		if err := store(position); err != nil {
			return err
		}
	}
}

func readFrom(ctx, writing context.Context, l *lane, committer Committer, position record.Position) error {
	offsets, err := l.source.Offsets(position)
	if err != nil {
		return err
	}
	// Opening comes before the check for the end: a recreated log may end below the position.
	reader, err := l.source.Open(ctx, position)
	if err != nil {
		return err
	}
	defer reader.Close()
	l.log.Info("resuming", "offsets", offsets)
	if l.isAtEnd(position) {
		return errReachedEnd
	}
	l.progress.setUnlessFailing(Running)
	reads, stop := readAhead(ctx, reader, l.pipeline.Budget)
	defer stop()
	return newPump(l, committer).run(writing, reads)
}

// read is one result of Reader.Read.
type read struct {
	batch record.Batch
	err   error
}

// readAhead reads the next batch while the loop works on this one. Its last result is an error.
func readAhead(ctx context.Context, reader Reader, budget *Budget) (reads <-chan read, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	results := make(chan read)
	go func() {
		defer close(results)
		for ctx.Err() == nil {
			batch, err := reader.Read(ctx, budget.readBytes())
			results <- read{batch, err}
			if err != nil {
				return
			}
		}
		results <- read{err: ctx.Err()}
	}()
	return results, func() {
		cancel()
		for unused := range results {
			if unused.err == nil {
				unused.batch.Release()
			}
		}
	}
}
