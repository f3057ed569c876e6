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
	// stuckAfter with no loan taken or repaid, a pipeline's lanes no longer wait for one.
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

// isWorthWaiting lets a lane wait only behind its own pipeline, and only while that moves. So neither
// a slow destination nor a stuck lane holds up another for long.
func (d *debt) isWorthWaiting(e *Effects) bool {
	return e.room < smallCommitBytes && d.loans.Load() > maxLoans/2 && time.Since(time.Unix(0, d.movedAt.Load())) < stuckAfter
}

// borrow reports whether it has enlarged the pending effects, which are full.
func (p *pump) borrow(ctx context.Context) bool {
	if p.pending.room >= maxCommitBytes || !p.budget.loans.TryAcquire(1) && !p.awaitLoan(ctx) {
		return false
	}
	p.pipeline.debt.add(1)
	p.pending.room, p.pending.borrowed = maxCommitBytes, true
	return true
}

// awaitLoan keeps no commit from landing, and no transaction open past its time.
func (p *pump) awaitLoan(ctx context.Context) bool {
	if len(p.inFlight) > 0 || p.ending != nil || !p.pipeline.debt.isWorthWaiting(p.pending) {
		return false
	}
	patience := maxTransactionAge
	if len(p.unsealed) > 0 {
		patience = time.Until(p.sealBy)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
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
	if e.borrowed {
		p.pipeline.debt.add(-1)
		p.budget.loans.Release(1)
	}
}
