package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sluice/app/internal/record"
	"sluice/components/commit"
)

// drainTimeout bounds the last commit after a stop. The Dapr CLI kills an app 5 s after SIGTERM.
const drainTimeout = 4 * time.Second

// session is a lane from a claim until the first error.
type session struct {
	*lane
	committer Committer
	state     State

	deadLetter   Sink
	acknowledger Acknowledger
	refuser      Refuser
}

// runSession claims a lane and moves its records until the first error. When ctx ends, it
// commits what it has read.
func runSession(ctx context.Context, l *lane) error {
	committer, position, err := l.pipeline.Store.Claim(ctx, l.scope)
	if err != nil {
		return err
	}
	s := &session{lane: l, committer: committer, state: l.pipeline.Store.State(l.scope)}
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWriting()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(drainTimeout, stopWriting) })()

	if len(position) == 0 {
		// "next" and "last" move: without this, a restart before the first record would skip some.
		if position, err = l.source.Start(ctx); err != nil {
			return err
		}
		if err := <-committer.Commit(writing, &Effects{Position: position}, false); err != nil {
			return err
		}
	}
	for {
		l.progress.moveTo(position)
		if mirror, ok := l.source.(Acknowledger); ok {
			mirror.Committed(position)
		}
		if l.isPaused() {
			return l.rest(ctx)
		}
		err := s.readFrom(ctx, writing, position)
		gap, isGap := errors.AsType[*GapError](err)
		if !isGap {
			return err
		}
		if !l.pipeline.ContinueAtGap {
			return Stop(&PartitionError{Partition: gap.Partition, Err: fmt.Errorf("%w; to go on with what the source holds, set onGap: continue", gap)})
		}
		l.log.Warn(gap.Reason + "; going on")
		position = gap.Resume
		if err := jump(writing, committer, s.state, gap.Partition, position); err != nil {
			return err
		}
	}
}

func (s *session) readFrom(ctx, writing context.Context, position record.Position) error {
	offsets, err := s.source.Offsets(position)
	if err != nil {
		return err
	}
	// Opening comes before the check for the end: a recreated log may end below the position.
	reader, err := s.open(ctx, position)
	if err != nil {
		return err
	}
	defer reader.Close()
	s.log.Info("resuming", "offsets", offsets)
	if s.isAtEnd(position) {
		return errReachedEnd
	}
	s.acknowledger, _ = reader.(Acknowledger)
	s.refuser, _ = reader.(Refuser)
	rewinder, rewinds := reader.(Rewinder)
	for {
		err := s.move(ctx, writing, reader, position)
		tooLarge, refused := errors.AsType[*commit.TooLargeError](err)
		if !refused || !rewinds || ctx.Err() != nil || !s.topics.learn(tooLarge) {
			return err
		}
		// A new session would fail every sender of that commit for one record.
		if s.committer, position, err = s.pipeline.Store.Claim(ctx, s.scope); err != nil || !rewinder.Rewind(position) {
			return err
		}
		s.state = s.pipeline.Store.State(s.scope)
	}
}

// move runs the loop until its first error.
func (s *session) move(ctx, writing context.Context, reader Reader, position record.Position) error {
	writing, endSinks := context.WithCancel(writing)
	defer endSinks()
	in, err := s.newIntake(writing, position)
	if err != nil {
		return err
	}
	defer in.close()
	defer s.pipeline.Budget.join()()
	s.progress.setUnlessFailing(Running)
	reads, stop := s.readAhead(ctx, reader)
	defer stop()
	return newPump(s, in).run(writing, ctx, reads)
}

func (s *session) newIntake(ctx context.Context, from record.Position) (_ intake, err error) {
	p := s.pipeline
	about := &Session{Lane: s.source.Name(), Scope: s.scope, Topics: &s.topics, State: s.state, Log: s.log}
	about.Commit = s.commitAt(from)
	about.Trouble = func(err error) { s.progress.trouble(s.log, err) }
	if p.NewDeadLetter != nil {
		s.deadLetter = p.NewDeadLetter(about)
	}
	about.StopsAtBadRecord = s.stopsAtBadRecord()
	if p.NewWorker == nil {
		sink, err := p.NewSink(ctx, about)
		return &direct{session: s, sink: sink}, err
	}
	w, err := newWindow(ctx, s, from)
	if err == nil {
		w.worker, err = p.NewWorker(ctx, about)
	}
	return w, err
}

// read is one result of Reader.Read.
type read struct {
	batch record.Batch
	// sourceBytes is the size of a Worker's batch before the transforms, which keep all of it in memory.
	sourceBytes int
	err         error
}

// readAhead reads and transforms the next batch while the loop works on this one. It ends at its first error.
func (s *session) readAhead(ctx context.Context, reader Reader) (reads <-chan read, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var transform Transform
	if s.pipeline.NewTransform != nil {
		transform = s.pipeline.NewTransform()
	}
	results := make(chan read)
	go func() {
		defer close(results)
		for ctx.Err() == nil {
			batch, err := reader.Read(ctx, s.pipeline.Budget.readBytes())
			sourceBytes := 0
			if err == nil && transform != nil {
				if s.pipeline.NewWorker != nil {
					sourceBytes = memoryOf(batch.Records())
				}
				batch, err = transform.Apply(ctx, batch)
			}
			results <- read{batch, sourceBytes, err}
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
