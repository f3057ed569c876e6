package pipeline

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// maxLoans of maxCommitBytes go to lanes whose share is full. With many lanes a share is so small
	// that the broker's cost for each request would outweigh that for its records.
	maxLoans = maxInFlight + 1
	// smallCommitBytes is the share under which a loan is worth a wait.
	smallCommitBytes = 1 << 20
	// stuckAfter with no loan taken or repaid, a pipeline's lanes no longer queue for one.
	stuckAfter = 100 * time.Millisecond
)

// debt is the loans that one pipeline's lanes have from the Budget.
type debt struct {
	loans   atomic.Int64
	movedAt atomic.Int64 // Unix nanoseconds
}

func (d *debt) add(loans int64) {
	d.loans.Add(loans)
	d.movedAt.Store(time.Now().UnixNano())
}

// takesTurns reports whether the lane should wait for a loan rather than make small commits. It queues only
// behind its own pipeline, and only if that moves, so neither a slow destination nor a stuck lane holds up
// another for long. A Worker makes no calls while its loop waits.
func (p *pump) takesTurns() bool {
	owed := &p.pipeline.debt
	return p.pending.room < smallCommitBytes && p.ending == nil && p.pipeline.NewWorker == nil &&
		owed.loans.Load() > maxLoans/2 && time.Since(time.Unix(0, owed.movedAt.Load())) < stuckAfter
}

// borrow reports whether it has enlarged the pending effects, which are full.
func (p *pump) borrow(reading context.Context) bool {
	switch {
	case p.pending.room >= maxCommitBytes:
		return false
	case p.budget.loans.TryAcquire(1) || p.awaitLoan(reading):
		p.pending.lender = p.budget.loans
	case p.pipeline.debt.loans.Load() == 0 && p.budget.spareLoan.TryAcquire(1):
		p.pending.lender = p.budget.spareLoan
	default:
		return false
	}
	p.pipeline.debt.add(1)
	p.pending.room = maxCommitBytes
	return true
}

// awaitLoan keeps no commit from landing, and no transaction open past its time.
func (p *pump) awaitLoan(reading context.Context) bool {
	if len(p.inFlight) > 0 || !p.takesTurns() {
		return false
	}
	patience := maxTransactionAge
	if len(p.unsealed) > 0 {
		patience = time.Until(p.sealBy)
	}
	ctx, cancel := context.WithTimeout(reading, patience)
	defer cancel()
	p.progress.waitOn(OnCommit)
	if p.budget.loans.Acquire(ctx, 1) != nil {
		return false
	}
	// Or it would be sent with the next batch alone.
	p.notBefore = time.Now().Add(maxBacklogGap)
	return true
}

func (p *pump) repay(e *Effects) {
	if e.lender != nil {
		p.pipeline.debt.add(-1)
		e.lender.Release(1)
	}
}
