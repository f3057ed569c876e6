package inbox

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

var (
	_ pipeline.Acknowledger = (*reader)(nil)
	_ pipeline.Refuser      = (*reader)(nil)
)

func open(t *testing.T, in *Inbox, from int64) *reader {
	owned, _, err := in.Acquire(t.Context(), nil)
	require.NoError(t, err)
	r, err := in.Open(owned, positionAt(from))
	require.NoError(t, err)
	return r.(*reader)
}

// submit returns once the sender waits or has its answer.
func submit(ctx context.Context, in *Inbox, records []record.Record) chan error {
	answer := make(chan error, 1)
	go func() { answer <- in.Submit(ctx, records) }()
	synctest.Wait()
	return answer
}

func read(t *testing.T, r *reader, maxBytes int) record.Batch {
	b, err := r.Read(t.Context(), maxBytes)
	require.NoError(t, err)
	return b
}

func TestASenderIsAnsweredWhenAllItsRecordsAreCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := New(record.Origin{Partition: "here"})
		r := open(t, in, 7)
		first, second, third := submit(t.Context(), in, make([]record.Record, 1)), submit(t.Context(), in, make([]record.Record, 3)), submit(t.Context(), in, make([]record.Record, 1))
		b := read(t, r, 1<<20)
		require.Len(t, b.Records(), 5)
		require.EqualValues(t, 11, b.Records()[4].Offset)

		cause := errors.New("too large")
		r.Refuse(10, errors.New("a later one"))
		r.Refuse(9, cause)
		r.Committed(b.PositionAfter(3))
		require.NoError(t, <-first)
		synctest.Wait()
		require.Empty(t, second)
		r.Committed(b.PositionAfter(4))
		require.Equal(t, &RefusedError{Index: 1, Count: 2, Cause: cause}, <-second)

		r.Close()
		require.ErrorIs(t, <-third, ErrUnavailable)
		require.ErrorIs(t, in.Submit(t.Context(), make([]record.Record, 1)), ErrUnavailable)
		require.Zero(t, in.held.Load())
		end, err := in.End(t.Context())
		require.NoError(t, err)
		require.Equal(t, record.Offsets{"here": 11}, end, "what its sender must send again is no lag")

		r = open(t, in, 11)
		defer r.Close()
		submit(t.Context(), in, make([]record.Record, 1))
		again := read(t, r, 1).Records()[0]
		require.EqualValues(t, 11, again.Offset)
		require.NotEqual(t, b.Records()[4].Stamp, again.Stamp)
	})
}

func TestARewindGivesWhatIsNotCommittedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, cause := New(record.Origin{}), errors.New("bad")
		r := open(t, in, 0)
		defer r.Close()
		answer := submit(t.Context(), in, make([]record.Record, 4))
		b := read(t, r, 1<<20)
		r.Refuse(1, cause)
		r.Committed(b.PositionAfter(2))
		b.Records()[3].Fault = cause
		r.Refuse(3, cause)
		require.False(t, r.Rewind(positionAt(3)))
		require.True(t, r.Rewind(positionAt(2)))

		again := read(t, r, 1<<20)
		require.Len(t, again.Records(), 2)
		require.EqualValues(t, 2, again.Records()[0].Offset)
		require.NoError(t, again.Records()[1].Fault)
		r.Refuse(3, cause)
		r.Committed(again.PositionAfter(2))
		require.Equal(t, &RefusedError{Index: 1, Count: 2, Cause: cause}, <-answer)
	})
}

func TestWaitingBytesAreBoundedEvenIfSendersLeave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, value := New(record.Origin{}), make([]byte, MaxBytes/3)
		r := open(t, in, 0)
		defer r.Close()
		for range 2 {
			ctx, leave := context.WithCancel(t.Context())
			answer := submit(ctx, in, []record.Record{{Value: value}})
			leave()
			require.ErrorIs(t, <-answer, context.Canceled)
		}
		require.ErrorIs(t, in.Submit(t.Context(), []record.Record{{Value: value}}), ErrFull)
		b := read(t, r, 1000)
		require.Len(t, b.Records(), 1)
		r.Committed(b.PositionAfter(1))
		require.Empty(t, submit(t.Context(), in, []record.Record{{Value: value}}), "it is waiting")
	})
}

func TestOnlyTheOwnerReads(t *testing.T) {
	in := New(record.Origin{})
	_, err := in.Open(t.Context(), positionAt(0))
	require.ErrorIs(t, err, errors.ErrUnsupported)
	for _, foreign := range []string{`{"version":2,"received":1}`, `{"version":1,"offset":1}`, "["} {
		_, err = in.Offsets(record.Position(foreign))
		require.True(t, pipeline.IsStop(err), foreign)
	}
}
