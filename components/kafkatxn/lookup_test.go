package kafkatxn

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASharedLookupIsNeverOlderThanItsCaller(t *testing.T) {
	var shared sharedLookup
	var end atomic.Int64
	look := func(context.Context) (int64, error) {
		defer runtime.Gosched()
		return end.Load(), nil
	}
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			for range 500 {
				written := end.Add(1)
				got, err := shared.get(t.Context(), look)
				assert.NoError(t, err)
				assert.GreaterOrEqual(t, got, written)
			}
		})
	}
	callers.Wait()
}

func TestCallersShareALookupThatOutlivesThem(t *testing.T) {
	var shared sharedLookup
	begun, release := make(chan error), make(chan struct{})
	look := func(ctx context.Context) (int64, error) {
		begun <- ctx.Err()
		<-release
		return 0, nil
	}
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	giveUp := func() {
		_, err := shared.get(gone, look)
		require.ErrorIs(t, err, context.Canceled)
	}
	giveUp()
	require.NoError(t, <-begun)
	for range 10 {
		giveUp()
	}
	close(release)
	require.NoError(t, <-begun)
	shared.mu.Lock()
	defer shared.mu.Unlock()
	require.Nil(t, shared.next, "the second lookup serves all ten")
}
