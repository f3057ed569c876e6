package inbox

import (
	"context"
	"slices"
	"sort"

	"sluice/app/internal/record"
)

// reader is a pipeline.Reader, Acknowledger and Refuser. The inbox's lock guards it.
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
	taken := r.waiting[first:r.read]
	if len(taken) == 1 {
		return taken[0].records
	}
	records := make(batch, 0, count)
	for _, s := range taken {
		records = append(records, s.records...)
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
	index := len(s.records) - int(s.end-offset)
	if s.refusal == nil {
		s.refusal = &RefusedError{Index: index, Cause: cause}
	}
	if s.refusal.Count++; index < s.refusal.Index {
		s.refusal.Index, s.refusal.Cause = index, cause
	}
}

func (r *reader) Committed(position record.Position) {
	next, _ := offsetOf(position) // It is one of ours.
	r.inbox.mu.Lock()
	defer r.inbox.mu.Unlock()
	done := r.after(next)
	for _, s := range r.waiting[:done] {
		if s.refusal != nil {
			r.inbox.answer(s, s.refusal)
		} else {
			r.inbox.answer(s, nil)
		}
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
