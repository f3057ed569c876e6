package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice/app/internal/record"
)

const (
	// commitGap gathers records after a commit, while Kafka writes that one's markers.
	commitGap = 3 * time.Millisecond
	// maxTransactionAge is how long commits share a transaction under a backlog. It is well under
	// the least transactionTimeout.
	maxTransactionAge = time.Second
	// settleTime with nothing to do shows that an earlier failure is over.
	settleTime = 2 * time.Second
)

// pump is the loop: it hands batches to the sink, and commits the effects with the position.
// When records are few it commits them one round at a time. Under a backlog it keeps several
// full commits in flight.
type pump struct {
	lane      *lane
	budget    *Budget
	committer Committer

	batch record.Batch // being written to the sink
	taken int          // how many of its records are in effects
	// pending is the effects being gathered. They are full if a batch is left waiting.
	pending *Effects
	// ending is returned once all that came before it is committed.
	ending error

	inFlight      []flight
	inFlightBytes int
	// unsealed is the position of the last commit sent, if it promised more.
	unsealed  record.Position
	sealBy    time.Time
	notBefore time.Time
	reserved  bool // notBefore is this lane's turn in the budget
}

type flight struct {
	effects *Effects
	more    bool
	result  <-chan error
}

func newPump(l *lane, committer Committer) *pump {
	budget := l.pipeline.Budget
	return &pump{lane: l, budget: budget, committer: committer, pending: newEffects(budget.commitBytes())}
}

func (p *pump) run(ctx context.Context, reads <-chan read) error {
	defer p.dropBatch()
	timer := time.NewTimer(settleTime)
	defer timer.Stop()
	for {
		p.fill(ctx)
		full := p.batch != nil
		unsent := len(p.pending.Position) > 0 || len(p.unsealed) > 0
		var due <-chan time.Time
		switch now := time.Now(); {
		case full && p.hasRoom():
			p.send(ctx, len(p.unsealed) == 0 || now.Before(p.sealBy))
			continue
		case len(p.inFlight) > 0:
		case !unsent && p.ending != nil:
			return p.ending
		case !unsent:
			timer.Reset(settleTime)
			due = timer.C
		case p.ending != nil || p.isDue(now):
			p.send(ctx, false)
		default:
			timer.Reset(p.notBefore.Sub(now))
			due = timer.C
		}

		incoming := reads
		if full || p.ending != nil {
			incoming = nil
		}
		var oldest <-chan error
		if len(p.inFlight) > 0 {
			oldest = p.inFlight[0].result
		}
		select {
		case next := <-incoming:
			if p.ending = next.err; next.err == nil {
				p.batch, p.taken = next.batch, 0
			}
		case err := <-oldest:
			if err != nil {
				return err
			}
			p.land()
		case <-due:
			if !unsent {
				p.lane.progress.set(Running)
			}
		}
	}
}

func (p *pump) hasRoom() bool {
	return len(p.inFlight) == 0 || (len(p.inFlight) < maxInFlight && p.inFlightBytes < p.budget.laneBytes())
}

func (p *pump) isDue(now time.Time) bool {
	if !p.reserved && !now.Before(p.notBefore) {
		p.notBefore, p.reserved = p.budget.commitTime(now), true
	}
	return !now.Before(p.notBefore)
}

// fill writes the batch to the sink until it is used up, the effects are full or the lane must end.
func (p *pump) fill(ctx context.Context) {
	if p.batch == nil {
		return
	}
	records := p.batch.Records()
	before := p.taken
	var err error
	for p.taken < len(records) && err == nil {
		var n int
		n, err = p.write(ctx, records[p.taken:])
		p.taken += n
	}
	if p.taken > before || err == nil {
		p.pending.Position = p.batch.PositionAfter(p.taken)
	}
	if errors.Is(err, ErrFull) {
		return
	}
	if err == nil && p.lane.isAtEnd(p.pending.Position) {
		err = errReachedEnd
	}
	p.ending = err
	p.dropBatch()
}

// write takes the good records at the start of records, or else one bad one.
func (p *pump) write(ctx context.Context, records []record.Record) (int, error) {
	good := 0
	for good < len(records) && records[good].Fault == nil {
		good++
	}
	if good > 0 {
		n, err := p.lane.sink.Write(ctx, records[:good], p.pending)
		if bad, ok := errors.AsType[*BadRecordError](err); ok {
			records[n].Fault, err = bad.Cause, nil
		}
		return n, err
	}
	bad := &records[0]
	where := fmt.Sprintf("bad record at offset %d of %s", bad.Offset, bad.Origin.Partition)
	if p.lane.deadLetter == nil {
		return 0, Stop(fmt.Errorf("%s: %w; set deadLetter to put such records aside", where, bad.Fault))
	}
	n, err := p.lane.deadLetter.Write(ctx, records[:1], p.pending)
	if errors.As(err, new(*BadRecordError)) {
		return 0, Stop(fmt.Errorf("%s cannot be put aside: %w", where, err))
	}
	if n > 0 {
		p.lane.deadLetterLog.Do(func() { p.lane.log.Warn("putting a bad record aside", "offset", bad.Offset, "cause", bad.Fault) })
	}
	return n, err
}

func (p *pump) dropBatch() {
	if p.batch != nil {
		p.batch.Release()
		p.batch = nil
	}
}

func (p *pump) send(ctx context.Context, more bool) {
	effects := p.pending
	if len(effects.Position) == 0 {
		effects.Position = p.unsealed
	}
	if len(p.unsealed) == 0 {
		p.sealBy = time.Now().Add(maxTransactionAge)
	}
	p.unsealed = nil
	if more {
		p.unsealed = effects.Position
	}
	p.inFlightBytes += len(effects.Records)
	p.inFlight = append(p.inFlight, flight{effects, more, p.committer.Commit(ctx, effects, more)})
	p.pending, p.reserved = newEffects(p.budget.commitBytes()), false
}

// land takes the success of the oldest commit. After a failure its memory may still be in use.
func (p *pump) land() {
	landed := p.inFlight[0]
	p.inFlight = slices.Delete(p.inFlight, 0, 1)
	p.inFlightBytes -= len(landed.effects.Records)
	p.notBefore = time.Now().Add(commitGap)
	if !landed.more {
		p.lane.failures = 0
		p.lane.progress.moveTo(landed.effects.Position)
		p.lane.progress.set(Running)
	}
	spareEffects.Put(landed.effects)
}
