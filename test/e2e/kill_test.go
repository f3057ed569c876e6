package e2e

import (
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/replica"
	"sluice/test/stack"
)

func TestKilledTenTimesInAMillionRecords(t *testing.T) {
	for _, mode := range []replica.Mode{replica.Embedded, replica.Sidecar, replica.Stock} {
		t.Run(string(mode), func(t *testing.T) {
			b := newBridge(t)
			b.configure(mode, "key: messageId,", "")
			checker, publisher, random := b.Follow(b.Name), b.Rabbit().Publisher(b.Name), rand.New(rand.NewPCG(1, 2))
			r := b.Run(mode)
			interrupted := 0
			for kill := range 10 {
				r.App.Kill()
				require.NoError(t, publisher.Publish(b.Ctx, 100_000))
				written := b.highWatermarks()
				require.NoError(t, r.App.Restart())
				// The kill comes while records are on their way, committed or not.
				require.Eventually(t, func() bool { return b.highWatermarks() > written+1000 }, stack.Patience, time.Millisecond)
				time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond)
				r.App.Kill()
				if mode == replica.Sidecar && kill%3 == 0 {
					require.NoError(t, r.Components.Restart())
					require.NoError(t, r.Daprd.Restart())
				}
				if checker.Reached(b.Name) < publisher.Sent() {
					interrupted++
				}
			}
			require.GreaterOrEqual(t, interrupted, 5, "kills that met unfinished work")
			r.Stop()
			b.RunToEnd(mode, 0)

			report := b.Finish(checker, publisher)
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
	ends, _ := b.Kafka.Admin.ListEndOffsets(b.Ctx, b.Name)
	for _, end := range ends[b.Name] {
		sum += end.Offset
	}
	return sum
}

func TestSIGTERMUnderLoad(t *testing.T) {
	inModes(t, func(b *bridge, mode replica.Mode) {
		b.configure(mode, "key: messageId,", "")
		checker, publisher := b.Follow(b.Name), b.Rabbit().Publisher(b.Name)
		require.NoError(b.T, publisher.Publish(b.Ctx, 200_000))
		r := b.Run(mode)
		require.Eventually(b.T, func() bool { return b.highWatermarks() > 1000 }, stack.Patience, time.Millisecond)

		var stopping sync.WaitGroup
		began := time.Now()
		for _, p := range r.Processes() {
			stopping.Go(func() {
				code, err := p.Terminate(b.Ctx)
				assert.NoError(b.T, err)
				assert.Zero(b.T, code, p.Name())
				if p == r.App {
					assert.Less(b.T, time.Since(began), 6*time.Second)
				}
			})
		}
		stopping.Wait()
		b.RunToEnd(mode, 0)
		require.True(b.T, b.Finish(checker, publisher).ExactlyOnce())
	}, replica.Embedded, replica.Sidecar)
}

func TestADrainLeavesNoRepeatEvenOnStockComponents(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	b.configure(replica.Stock, "key: messageId,", "")
	checker, publisher := b.Follow(b.Name), b.Rabbit().Publisher(b.Name)
	r := b.Run(replica.Stock)
	require.NoError(t, r.WaitReady(b.Ctx))
	require.NoError(t, publisher.Publish(b.Ctx, 10_000))
	b.Await(checker, b.Name, 1)
	b.Terminate(r)
	b.RunToEnd(replica.Stock, 0)
	require.True(t, b.Finish(checker, publisher).ExactlyOnce())
}

func TestTheSidecarMayBeLateAndEitherHelperMayRestart(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	b.configure(replica.Sidecar, "", "format: raw,")
	r := b.Run(replica.Sidecar)
	r.Daprd.Kill()
	require.NoError(t, r.App.Restart())
	require.NoError(t, r.App.WaitForLog(b.Ctx, "waiting for the Dapr sidecar"))
	readiness, err := r.Readiness(b.Ctx)
	require.NoError(t, err)
	require.False(t, readiness.Ready)

	defer r.Daprd.Supervise(stack.Tick)()
	app := r.App.PID()
	b.Rabbit().PublishText(b.Name, "late")
	b.requireValues("late")

	r.Daprd.Kill()
	b.Rabbit().PublishText(b.Name, "daprd")
	b.requireValues("late", "daprd")

	require.NoError(t, r.Components.Restart())
	b.Rabbit().PublishText(b.Name, "components")
	b.requireValues("late", "daprd", "components")
	require.Equal(t, app, r.App.PID())
}
