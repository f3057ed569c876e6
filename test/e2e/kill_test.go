package e2e

import (
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/replica"
)

func TestKilledTenTimesInAMillionRecords(t *testing.T) {
	for _, mode := range []replica.Mode{replica.Embedded, replica.Sidecar, replica.Stock} {
		t.Run(string(mode), func(t *testing.T) {
			b := newBridge(t)
			b.configure(mode, "key: messageId,", "")
			checker, publisher, random := b.follow(), b.publisher(b.name), rand.New(rand.NewPCG(1, 2))
			r := b.run(mode)
			interrupted := 0
			for kill := range 10 {
				r.App.Kill()
				require.NoError(t, publisher.Publish(b.ctx, 100_000))
				written := b.highWatermarks()
				require.NoError(t, r.App.Restart())
				// The kill comes while records are on their way, committed or not.
				require.Eventually(t, func() bool { return b.highWatermarks() > written+1000 }, patience, time.Millisecond)
				time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond)
				r.App.Kill()
				if mode == replica.Sidecar && kill%3 == 0 {
					require.NoError(t, r.Components.Restart())
					require.NoError(t, r.Daprd.Restart())
				}
				if checker.Reached(b.name) < publisher.Sent() {
					interrupted++
				}
			}
			require.GreaterOrEqual(t, interrupted, 5, "kills that met unfinished work")
			r.Stop()
			b.runToEnd(mode, 0)

			report := b.finish(checker, publisher)
			if mode == replica.Stock {
				require.True(t, report.AtLeastOnce())
				require.Positive(t, report.Doubled, "without repeats, their ids were not checked")
			} else {
				require.True(t, report.ExactlyOnce())
				require.Equal(t, 1_000_000, report.Records)
			}
		})
	}
}

func (b *bridge) highWatermarks() (sum int64) {
	ends, _ := b.admin.ListEndOffsets(b.ctx, b.name)
	for _, end := range ends[b.name] {
		sum += end.Offset
	}
	return sum
}

func TestSIGTERMUnderLoad(t *testing.T) {
	inModes(t, func(b *bridge, mode replica.Mode) {
		b.configure(mode, "key: messageId,", "")
		checker, publisher := b.follow(), b.publisher(b.name)
		require.NoError(b.t, publisher.Publish(b.ctx, 200_000))
		r := b.run(mode)
		require.Eventually(b.t, func() bool { return b.highWatermarks() > 1000 }, patience, time.Millisecond)

		var stopping sync.WaitGroup
		began := time.Now()
		for _, p := range r.Processes() {
			stopping.Go(func() {
				code, err := p.Terminate(b.ctx)
				assert.NoError(b.t, err)
				assert.Zero(b.t, code, p.Name())
				if p == r.App {
					assert.Less(b.t, time.Since(began), 6*time.Second)
				}
			})
		}
		stopping.Wait()
		b.runToEnd(mode, 0)
		require.True(b.t, b.finish(checker, publisher).ExactlyOnce())
	}, replica.Embedded, replica.Sidecar)
}

func TestADrainLeavesNoRepeatEvenOnStockComponents(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	b.configure(replica.Stock, "key: messageId,", "")
	checker, publisher := b.follow(), b.publisher(b.name)
	r := b.run(replica.Stock)
	require.NoError(t, r.WaitReady(b.ctx))
	require.NoError(t, publisher.Publish(b.ctx, 10_000))
	require.NoError(t, checker.Await(b.ctx, b.name, 1))
	code, err := r.App.Terminate(b.ctx)
	require.NoError(t, err)
	require.Zero(t, code)
	b.runToEnd(replica.Stock, 0)
	require.True(t, b.finish(checker, publisher).ExactlyOnce())
}

func TestTheSidecarMayBeLateAndEitherHelperMayRestart(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	b.configure(replica.Sidecar, "", "format: raw,")
	r := b.run(replica.Sidecar)
	r.Daprd.Kill()
	require.NoError(t, r.App.Restart())
	require.NoError(t, r.App.WaitForLog(b.ctx, "waiting for the Dapr sidecar"))
	readiness, err := r.Readiness(b.ctx)
	require.NoError(t, err)
	require.False(t, readiness.Ready)

	defer r.Daprd.Supervise(tick)()
	app := r.App.PID()
	b.publish(b.name, texts("late")...)
	b.requireValues("late")

	r.Daprd.Kill()
	b.publish(b.name, texts("daprd")...)
	b.requireValues("late", "daprd")

	require.NoError(t, r.Components.Restart())
	b.publish(b.name, texts("components")...)
	b.requireValues("late", "daprd", "components")
	require.Equal(t, app, r.App.PID())
}
