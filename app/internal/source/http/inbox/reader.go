package inbox

import (
	"context"
	"runtime"
	"slices"
	"sort"

	"sluice/app/internal/record"
)

// reader is a pipeline.Reader, Acknowledger, Refuser and Rewinder. The inbox's lock guards it.
type reader struct {
	inbox   *Inbox
	stamp   []byte
	arrived chan struct{}
	// waiting are the unanswered submissions in order, of which the first read have been read.
	waiting   []*submission
	read      int
	committed int64
}

func (r *reader) Read(ctx context.Context, maxBytes int) (record.Batch, error) {
	for {
		if records := r.take(maxBytes); len(records) > 0 {
			return records, nil
		}
		select {
		case <-r.arrived:
			// Senders that are ready to run join this batch, which would else have one record.
			runtime.Gosched()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (r *reader) take(maxBytes int) batch {
	r.inbox.mu.Lock()
	defer r.inbox.mu.Unlock()
	first, count := r.read, 0
	for bytes := 0; r.read < len(r.waiting) && (count == 0 || bytes < maxBytes); r.read++ {
		s := r.waiting[r.read]
		bytes, count = bytes+s.bytes-submissionOverhead, count+len(s.records)
	}
	// The loop marks the records that it is given, and these may be read again.
	records := make(batch, 0, count)
	for _, s := range r.waiting[first:r.read] {
		records = append(records, s.records[max(s.indexOf(r.committed), 0):]...)
	}
	return records
}

// after gives the place of the first submission that has a record at offset or later.
func (r *reader) after(offset int64) int {
	return sort.Search(len(r.waiting), func(i int) bool { return r.waiting[i].end > offset })
}

func (r *reader) Refuse(offset int64, cause error) {
	r.inbox.mu.Lock()
	defer r.inbox.mu.Unlock()
	s := r.waiting[r.after(offset)]
	s.refusals = append(s.refusals, RefusedError{Index: s.indexOf(offset), Cause: cause})
}

func (r *reader) Rewind(position record.Position) bool {
	r.inbox.mu.Lock()
	defer r.inbox.mu.Unlock()
	for _, s := range r.waiting[:r.read] {
		s.refusals = slices.DeleteFunc(s.refusals, func(e RefusedError) bool { return e.Index >= s.indexOf(r.committed) })
	}
	r.read = 0
	next, err := offsetOf(position)
	return err == nil && next == r.committed
}

func (r *reader) Committed(position record.Position) {
	next, _ := offsetOf(position) // It is one of ours.
	r.inbox.mu.Lock()
	defer r.inbox.mu.Unlock()
	done := r.after(next)
	for _, s := range r.waiting[:done] {
		r.inbox.answer(s, s.outcome())
	}
	r.waiting, r.read, r.committed = slices.Delete(r.waiting, 0, done), r.read-done, next
}

func (r *reader) Close() {
	r.inbox.mu.Lock()
	defer r.inbox.mu.Unlock()
	for _, s := range r.waiting {
		r.inbox.answer(s, ErrUnavailable)
	}
	r.waiting, r.read = nil, 0
	r.inbox.reader, r.inbox.next = nil, r.committed
}

// batch is never empty.
type batch []record.Record

func (b batch) Records() []record.Record            { return b }
func (b batch) PositionAfter(n int) record.Position { return positionAt(b[0].Offset + int64(n)) }
func (batch) Release()                              {}
