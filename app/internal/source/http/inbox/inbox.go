// Package inbox is a source whose records come from senders who wait until they are committed.
// It keeps no log: what is not committed is its sender's to send again.
package inbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"sluice/app/internal/record"
)

// MaxBytes is the memory that waiting submissions may hold. One that is alone may hold more.
const MaxBytes = 64 << 20

// submissionOverhead stands for a waiting sender's goroutine and buffers.
const submissionOverhead = 4 << 10

// The errors after which a sender should try again.
var (
	ErrFull        = errors.New("too much is waiting for a commit; send again in a moment")
	ErrUnavailable = errors.New("the pipeline is starting, paused, stopped or waiting out an outage; send again later")
)

// RefusedError names the first record of a submission that the pipeline found bad. The good ones are committed.
type RefusedError struct {
	Index int
	// Count is how many were bad.
	Count int
	Cause error
}

func (e *RefusedError) Error() string { return e.Cause.Error() }
func (e *RefusedError) Unwrap() error { return e.Cause }

var errNoLog error = noLogError{}

type noLogError struct{}

func (noLogError) Error() string {
	return "this source keeps no records to read again, because each sender is answered at its commit"
}
func (noLogError) Unwrap() error { return errors.ErrUnsupported }

// Inbox is a pipeline.Source and its one pipeline.Lane.
type Inbox struct {
	origin record.Origin
	held   atomic.Int64

	mu     sync.Mutex
	reader *reader // nil while nothing reads
	next   int64
}

// New makes an inbox whose lane is named origin.Partition.
func New(origin record.Origin) *Inbox { return &Inbox{origin: origin} }

// Reserve counts memory against MaxBytes until Unreserve, or gives ErrFull.
func (in *Inbox) Reserve(bytes int) error {
	if held := in.held.Add(int64(bytes)); held > MaxBytes && held > int64(bytes) {
		in.Unreserve(bytes)
		return ErrFull
	}
	return nil
}

// Unreserve gives back what Reserve took.
func (in *Inbox) Unreserve(bytes int) { in.held.Add(-int64(bytes)) }

// submission is the records of one sender.
type submission struct {
	records  []record.Record
	end      int64 // the offset after its last record
	bytes    int
	refusals []RefusedError // one for each bad record
	answered chan error
}

func (s *submission) indexOf(offset int64) int { return len(s.records) - int(s.end-offset) }

func (s *submission) outcome() error {
	if len(s.refusals) == 0 {
		return nil
	}
	first := slices.MinFunc(s.refusals, func(a, b RefusedError) int { return a.Index - b.Index })
	first.Count = len(s.refusals)
	return &first
}

// Submit takes over the records, sets their Origin, Offset and Stamp, and waits for their commit.
// After ErrUnavailable or the end of ctx, some may be committed all the same.
func (in *Inbox) Submit(ctx context.Context, records []record.Record) error {
	if len(records) == 0 {
		return nil
	}
	s := &submission{records: records, bytes: sizeOf(records), answered: make(chan error, 1)}
	if err := in.enqueue(s); err != nil {
		return err
	}
	select {
	case err := <-s.answered:
		return err
	case <-ctx.Done():
		return fmt.Errorf("no commit yet: %w", context.Cause(ctx))
	}
}

func (in *Inbox) enqueue(s *submission) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	r := in.reader
	if r == nil {
		return ErrUnavailable
	}
	if err := in.Reserve(s.bytes); err != nil {
		return err
	}
	for i := range s.records {
		added := &s.records[i]
		added.Origin, added.Offset, added.Stamp = &in.origin, in.next, r.stamp
		in.next++
	}
	s.end = in.next
	r.waiting = append(r.waiting, s)
	select {
	case r.arrived <- struct{}{}:
	default:
	}
	return nil
}

func (in *Inbox) answer(s *submission, err error) {
	in.Unreserve(s.bytes)
	s.answered <- err
}

func sizeOf(records []record.Record) int {
	size := submissionOverhead
	for i := range records {
		r := &records[i]
		size += int(unsafe.Sizeof(*r)) + len(r.Key) + len(r.Value) + len(r.ContentType)
		for _, headers := range [][]record.Header{r.Headers, r.Attributes} {
			for _, h := range headers {
				size += int(unsafe.Sizeof(h)) + len(h.Key) + len(h.Value)
			}
		}
	}
	return size
}
