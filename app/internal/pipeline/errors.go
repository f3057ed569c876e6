package pipeline

import (
	"errors"
	"fmt"

	"sluice/app/internal/record"
	"sluice/components/commit"
)

// Errors are sorted by what the loop does next. Any error that is none of these is an outage:
// the loop waits, claims the lane again and resumes from the stored position.

type stopError struct{ error }

func (e stopError) Unwrap() error { return e.error }

// Stop marks an error that lasts until a person acts, such as a refused login. Its text should
// name the remedy. The lane shows as stopped and is tried again only now and then.
func Stop(err error) error { return stopError{err} }

// IsStop reports whether err was marked by Stop.
func IsStop(err error) bool { return errors.As(err, new(stopError)) }

// GapError says that the log no longer holds a position: retention passed it, or the log was
// truncated or recreated.
type GapError struct {
	// Partition is empty unless the lane is Divisible.
	Partition string
	// Reason names the log and both offsets.
	Reason string
	// Resume is where reading goes on under onGap: continue.
	Resume record.Position
}

func (e *GapError) Error() string { return e.Reason }

// PartitionError stops one partition, if it is inside Stop. The others of a Divisible lane go on.
type PartitionError struct {
	Partition string
	// BadRecord is set if a record is the cause.
	BadRecord *BadRecord
	Err       error
}

func (e *PartitionError) Error() string { return e.Err.Error() }
func (e *PartitionError) Unwrap() error { return e.Err }

// RangeError refuses an offset outside a log.
type RangeError struct {
	Partition          string
	Offset, First, End int64
}

func (e *RangeError) Error() string {
	return fmt.Sprintf("%s has no offset %d; choose one from %d to %d", e.Partition, e.Offset, e.First, e.End)
}

// ErrNoPartition says that a source has no partition of some name.
var ErrNoPartition = errors.New(`there is no such partition; "sluice status" lists them`)

// BadRecordError is a sink's refusal of one record. It is never an outage.
type BadRecordError struct{ Cause error }

func (e *BadRecordError) Error() string { return e.Cause.Error() }
func (e *BadRecordError) Unwrap() error { return e.Cause }

// ErrFull says that the Effects have no room for a record. It comes again with the next ones.
var ErrFull = errors.New("the effects are full")

func needsPerson(err error) bool { return IsStop(err) || errors.Is(err, commit.ErrRefused) }
