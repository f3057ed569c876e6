package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"sluice/app/internal/record"
	"sluice/components/buffers"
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

// intake turns batches into effects.
type intake interface {
	wantsBatch() bool
	accept(read)
	// fill adds all that it can now, and sets the position if it added anything. An error ends the session.
	fill(ctx context.Context, effects *Effects) (full bool, err error)
	// wake receives when fill may have more to add.
	wake() <-chan struct{}
	// seal is called before effects are sent.
	seal(*Effects)
	// settled reports whether the session may end for this reason without waiting for more effects.
	settled(ending error) bool
	waitsOn() Wait
	// pace is the least time until the next commit that is not full.
	pace() time.Duration
	close()
}

// pump is the loop: it hands batches to the intake, and commits the effects with the position.
// When records are few it commits them one round at a time. Under a backlog it keeps several
// full commits in flight.
type pump struct {
	*session
	intake intake
	budget *Budget

	// pending is the effects being gathered.
	pending *Effects
	full    bool
	// ending is returned once all that came before it is committed.
	ending error

	inFlight []flight
	// unsealed is the position of the last commit sent, if it promised more.
	unsealed record.Position
	// landing and afterCommit gather the calls of the open transaction.
	landing     Commit
	afterCommit []func()
	sealBy      time.Time
	notBefore   time.Time
	reserved    bool // notBefore is this lane's turn in the budget
}

type flight struct {
	effects *Effects
	more    bool
	sentAt  time.Time
	result  <-chan error
}

func newPump(s *session, in intake) *pump {
	budget := s.pipeline.Budget
	return &pump{session: s, intake: in, budget: budget, pending: NewEffects(budget.commitBytes())}
}

// run stops taking batches when reading ends.
func (p *pump) run(ctx, reading context.Context, reads <-chan read) error {
	timer := time.NewTimer(settleTime)
	defer timer.Stop()
	defer func() {
		p.repay(p.pending)
		for _, f := range p.inFlight {
			p.repay(f.effects)
		}
	}()
	stopped := reading.Done()
	for {
		p.fill(ctx, reading)
		unsent := len(p.pending.Position) > 0 || len(p.unsealed) > 0
		var due <-chan time.Time
		switch now := time.Now(); {
		case p.full && p.hasRoom():
			p.send(ctx, len(p.unsealed) == 0 || now.Before(p.sealBy))
			continue
		case len(p.inFlight) > 0:
		case !unsent && p.ending != nil && p.intake.settled(p.ending):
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

		var incoming <-chan read
		if p.ending == nil && !p.full && p.intake.wantsBatch() {
			incoming = reads
		}
		var oldest <-chan error
		if len(p.inFlight) > 0 {
			oldest = p.inFlight[0].result
			p.progress.waitOn(OnCommit)
		} else {
			p.progress.waitOn(p.intake.waitsOn())
		}
		select {
		case next := <-incoming:
			if p.end(next.err); next.err == nil {
				p.intake.accept(next)
			}
		case <-stopped:
			stopped = nil
			p.end(context.Canceled)
		case <-p.intake.wake():
		case err := <-oldest:
			if err != nil {
				return err
			}
			p.land()
		case <-due:
			if !unsent && p.intake.waitsOn() == OnSource {
				p.progress.set(Running)
			}
		}
	}
}

// end keeps the first reason, unless that is a gap, which waits for work that may now never finish.
func (p *pump) end(reason error) {
	if reason != nil && (p.ending == nil || errors.As(p.ending, new(*GapError))) {
		p.ending = reason
		p.intake.settled(reason)
	}
}

func (p *pump) hasRoom() bool {
	if len(p.inFlight) > 0 && p.takesTurns() {
		return false // It queues once those have landed.
	}
	own := 0
	for _, f := range p.inFlight {
		if f.effects.lender == nil {
			own += len(f.effects.Records)
		}
	}
	return len(p.inFlight) < maxInFlight && (p.pending.lender != nil || own < p.budget.laneBytes())
}

func (p *pump) isDue(now time.Time) bool {
	if !p.reserved && !now.Before(p.notBefore) {
		p.notBefore, p.reserved = p.budget.commitTime(now), true
	}
	return !now.Before(p.notBefore)
}

func (p *pump) fill(ctx, reading context.Context) {
	var err error
	if !p.full {
		p.full, err = p.intake.fill(ctx, p.pending)
	}
	if err == nil && p.full && p.borrow(reading) {
		p.full, err = p.intake.fill(ctx, p.pending)
	}
	if err == nil && !p.full && p.ending == nil && p.isAtEnd(p.pending.Position) {
		err = errReachedEnd
	}
	p.end(err)
}

func (p *pump) send(ctx context.Context, more bool) {
	effects, now := p.pending, time.Now()
	p.intake.seal(effects)
	if len(effects.Position) == 0 {
		effects.Position = p.unsealed
	}
	if len(p.unsealed) == 0 {
		p.sealBy = now.Add(maxTransactionAge)
	}
	p.unsealed = nil
	if more {
		p.unsealed = effects.Position
	}
	p.inFlight = append(p.inFlight, flight{effects, more, now, p.committer.Commit(ctx, effects, more)})
	p.pending, p.full, p.reserved = NewEffects(p.budget.commitBytes()), false, false
}

// land takes the success of the oldest commit. After a failure its memory may still be in use.
func (p *pump) land() {
	landed, now := p.inFlight[0], time.Now()
	effects := landed.effects
	buffers.Put(effects.Records)
	p.repay(effects)
	p.inFlight = slices.Delete(p.inFlight, 0, 1)
	p.notBefore = now.Add(max(cmp.Or(p.pipeline.CommitPeriod, commitGap), p.intake.pace()))
	p.landing.add(effects.tally)
	for _, topic := range effects.Topics {
		if !slices.Contains(p.landing.Topics, topic.Name) {
			p.landing.Topics = append(p.landing.Topics, topic.Name)
		}
	}
	p.afterCommit = append(p.afterCommit, effects.afterCommit...)
	if landed.more {
		return
	}
	p.failures = 0
	p.progress.committed(effects.Position, p.landing.Tally)
	if p.acknowledger != nil {
		p.acknowledger.Committed(effects.Position)
	}
	for _, do := range p.afterCommit {
		do()
	}
	p.landing.Took, p.landing.Behind = now.Sub(landed.sentAt), p.pending.tally.Records
	for _, later := range p.inFlight {
		p.landing.Behind += later.effects.tally.Records
	}
	for _, o := range p.pipeline.observing() {
		o.Committed(p.source.Name(), &p.landing)
	}
	p.landing, p.afterCommit = Commit{Topics: p.landing.Topics[:0]}, nil
}
