package pipeline

import (
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

const (
	// processBytes is divided among the lanes, for their commits in flight.
	processBytes = 8 << 20
	// maxInFlight commits of a lane keep the sidecar and the broker busy while it reads on.
	maxInFlight    = 4
	minCommitBytes = 32 << 10
	// maxCommitBytes is under daprd's 4 MiB. At 1 MiB, daprd and the broker take a quarter more CPU time.
	maxCommitBytes = 2560 << 10
	// maxReadBytes keeps a batch in the processor's cache until it is encoded.
	maxReadBytes = 256 << 10
	// commitsPerSecond spares the broker: 2,500 small transactions a second cost it a core.
	commitsPerSecond = 400
)

// Budget shares memory and commit rate among the running lanes of a process.
type Budget struct {
	lanes atomic.Int64
	// spareLoan is for a pipeline that has none, since another's lanes may queue for all the rest.
	loans, spareLoan *semaphore.Weighted
	commits          *rate.Limiter
}

// NewBudget makes the budget of a process.
func NewBudget() *Budget {
	return &Budget{
		loans: semaphore.NewWeighted(maxLoans), spareLoan: semaphore.NewWeighted(1),
		commits: rate.NewLimiter(commitsPerSecond, commitsPerSecond/50),
	}
}

func (b *Budget) join() (leave func()) {
	b.lanes.Add(1)
	return func() { b.lanes.Add(-1) }
}

func (b *Budget) laneBytes() int { return processBytes / int(max(b.lanes.Load(), 1)) }

func (b *Budget) commitBytes() int {
	return min(max(b.laneBytes()/2, minCommitBytes), maxCommitBytes)
}

// windowBytes is what a lane may hold of records that a Worker has not finished.
func (b *Budget) windowBytes() int { return 8 * b.laneBytes() }

func (b *Budget) readBytes() int { return min(max(b.laneBytes(), minCommitBytes), maxReadBytes) }

// commitTime reserves a commit and gives its time.
func (b *Budget) commitTime(now time.Time) time.Time {
	return now.Add(b.commits.ReserveN(now, 1).DelayFrom(now))
}
