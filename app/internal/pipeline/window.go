package pipeline

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"sluice/app/internal/record"
)

const (
	// maxOpenJobs keeps a lane's ledger within the state store's limit on a value.
	maxOpenJobs = 32 << 10
	// jobOverhead and batchOverhead stand for the memory that a source holds beside keys, values and headers.
	jobOverhead   = 256
	batchOverhead = 16 << 10
	// backlogJobs open ones make a backlog, whose commits are backlogPace apart.
	backlogJobs = 1024
	backlogPace = 100 * time.Millisecond
	// workerDrainTime leaves the rest of drainTimeout to the last commit.
	workerDrainTime = drainTimeout / 2
)

// window is the intake of a Worker. It holds each batch until all its records are finished.
type window struct {
	*session
	worker Worker
	ledger *ledger
	// durable is false if a later session cannot meet these records again.
	durable bool

	held     []*heldBatch
	open     int // jobs
	bytes    int
	position record.Position
	moved    bool
	// returned are jobs that the worker has given back, and that wait for room in the effects.
	returned []*Job
	drainBy  time.Time

	// accepted counts records, and so gives each its place in the lane's order.
	accepted int64
	// barrier is the place of the first record that stops its partition, and stop the reason.
	// The session ends with it once all before that place is finished.
	barrier atomic.Int64
	stop    error

	putOwnAside func(*record.Record, *Effects) error
}

type heldBatch struct {
	record.Batch // nil once released, when end is set
	end          record.Position
	window       *window
	first        int64 // its first record's place
	jobs         []Job
	passed, open int // passed is how many lie before the position
	bytes        int
}

func newWindow(ctx context.Context, s *session, from record.Position) (*window, error) {
	w := &window{session: s, position: from, durable: s.state != nil && s.refuser == nil}
	w.barrier.Store(math.MaxInt64)
	w.putOwnAside = func(bad *record.Record, effects *Effects) error {
		err := w.putAside(ctx, bad, effects)
		// No partition that the lane could go on without holds it.
		if stopped, ok := errors.AsType[*PartitionError](err); ok {
			stopped.Partition = everyPartition
		}
		return err
	}
	var state State
	if w.durable {
		state = s.state
	}
	var err error
	w.ledger, err = loadLedger(ctx, state)
	return w, err
}

func (w *window) wake() <-chan struct{} { return w.worker.Wake() }

func (w *window) wantsBatch() bool {
	return w.open == 0 || (w.stop == nil && w.open < maxOpenJobs && w.bytes < w.pipeline.Budget.windowBytes())
}

func memoryOf(records []record.Record) (bytes int) {
	for i := range records {
		r := &records[i]
		bytes += jobOverhead + len(r.Key) + len(r.Value)
		for _, headers := range [...][]record.Header{r.Headers, r.Attributes} {
			for _, header := range headers {
				bytes += len(header.Key) + len(header.Value)
			}
		}
	}
	return bytes
}

func (w *window) accept(next read) {
	records := next.batch.Records()
	h := &heldBatch{Batch: next.batch, window: w, first: w.accepted, jobs: make([]Job, len(records))}
	h.bytes = batchOverhead + max(next.sourceBytes, memoryOf(records))
	w.accepted += int64(len(records))
	for i := range records {
		r, job := &records[i], &h.jobs[i]
		*job = Job{Record: r, batch: h, index: i, finished: w.durable && !w.ledger.admit(r.Origin.Partition, r.Offset)}
		if !job.finished {
			h.open++
		}
	}
	w.held, w.open, w.bytes = append(w.held, h), w.open+h.open, w.bytes+h.bytes
	for i := range h.jobs {
		switch job := &h.jobs[i]; {
		case job.finished:
		case job.Fault == nil:
			w.worker.Start(job)
		case w.stopsAt(job.Record):
			// What follows a record that stops its partition must not overtake it.
			w.returned = append(w.returned, job)
			return
		default:
			w.returned = append(w.returned, job)
		}
	}
	w.releaseIfDone(h)
}

func (w *window) fill(ctx context.Context, effects *Effects) (full bool, err error) {
	effects.putAside = w.putOwnAside
	before := len(effects.Records)
	// Bad records that found no room go before the work that followed them.
	if full = w.takeReturned(ctx, effects); !full {
		w.returned, err = w.worker.Collect(effects, w.returned)
		// A good job's effects are in these effects, so it must be marked as finished in them too.
		full = w.takeReturned(ctx, effects)
	}
	w.advance()
	if w.moved || len(effects.Records) > before {
		effects.Position, w.moved = w.position, false
	}
	if errors.Is(err, ErrFull) {
		full, err = true, nil
	}
	if err == nil && w.stop != nil && w.held[0].first+int64(w.held[0].passed) == w.barrier.Load() {
		err = w.stop
	}
	return full, err
}

func (w *window) takeReturned(ctx context.Context, effects *Effects) (full bool) {
	waiting := w.returned[:0]
	for _, job := range w.returned {
		var refusal error
		if job.Fault != nil {
			refusal = w.putAside(ctx, job.Record, effects)
		} else {
			w.took(job.batch.Records()[job.index:job.index+1], effects)
		}
		switch {
		case refusal == nil:
			w.finish(job)
		case errors.Is(refusal, ErrFull):
			waiting, full = append(waiting, job), true
		case job.Wanted():
			w.stop = refusal
			w.barrier.Store(job.place())
		}
	}
	clear(w.returned[len(waiting):])
	w.returned = waiting
	return full
}

func (j *Job) place() int64 { return j.batch.first + int64(j.index) }

// Wanted is false once an earlier record has stopped the partition. A Worker then leaves the job alone
// and need not give it back. Any goroutine may call it.
func (j *Job) Wanted() bool { return j.place() < j.batch.window.barrier.Load() }

// StopsIfBad reports whether a Fault would stop the job's partition, so that its key must not run on.
func (j *Job) StopsIfBad() bool { return j.batch.window.stopsAt(j.Record) }

func (w *window) finish(job *Job) {
	if w.durable {
		w.ledger.finish(job.Origin.Partition, job.Offset)
	}
	job.finished, w.moved = true, true
	job.batch.open--
	w.open--
	w.releaseIfDone(job.batch)
}

func (w *window) releaseIfDone(h *heldBatch) {
	if h.open > 0 {
		return
	}
	h.end, w.bytes = h.PositionAfter(len(h.jobs)), w.bytes-h.bytes
	h.Release()
	h.Batch, h.jobs = nil, nil
	// Of a run of released batches, only the last one's end matters.
	at := slices.Index(w.held, h)
	if at+1 < len(w.held) && w.held[at+1].Batch == nil {
		w.held = slices.Delete(w.held, at, at+1)
	}
	if at > 0 && w.held[at-1].Batch == nil {
		w.held = slices.Delete(w.held, at-1, at)
	}
}

// advance moves the position over the finished records at the front.
func (w *window) advance() {
	if len(w.held) > 0 && w.held[0].Batch == nil {
		w.position, w.moved = w.held[0].end, true
		w.held = slices.Delete(w.held, 0, 1)
	}
	if len(w.held) == 0 {
		return
	}
	h := w.held[0]
	before := h.passed
	for h.jobs[h.passed].finished {
		h.passed++
	}
	if h.passed > before {
		w.position, w.moved = h.PositionAfter(h.passed), true
	}
}

func (w *window) seal(effects *Effects) {
	if w.durable {
		w.ledger.save(effects)
	}
}

func (w *window) settled(ending error) bool {
	// The position is about to jump, over whatever is unfinished.
	if errors.As(ending, new(*GapError)) {
		return w.open == 0
	}
	if w.drainBy.IsZero() {
		w.drainBy = time.Now().Add(workerDrainTime)
	}
	return w.worker.Drain() || time.Now().After(w.drainBy)
}

// pace gathers more for each commit while many records wait, since then nobody's wait depends on it.
func (w *window) pace() time.Duration {
	if w.open >= backlogJobs && w.refuser == nil {
		return backlogPace
	}
	return 0
}

func (w *window) waitsOn() Wait {
	if w.open > 0 {
		return OnSink
	}
	return OnSource
}

func (w *window) close() {
	w.worker.Close()
	for _, h := range w.held {
		if h.Batch != nil {
			h.Release()
		}
	}
}
