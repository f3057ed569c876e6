package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/harness"
	"sluice/test/ledger"
	"sluice/test/replica"
)

// These tests measure time, so they run alone.
func TestReplicasShareLanesAndTakeOver(t *testing.T) {
	const heartbeat = 2 * time.Second
	for _, kind := range []string{"streams", "superStreams"} {
		t.Run(kind, func(t *testing.T) {
			b := newBridge(t)
			var streams []string
			var publishers []*ledger.Publisher
			addStream := func() {
				name := fmt.Sprint(b.Name, "-", len(streams))
				b.Rabbit().Create(name)
				b.Rabbit().Bind(b.Name, name, len(streams))
				streams, publishers = append(streams, name), append(publishers, b.Rabbit().Publisher(name))
			}
			for range 4 {
				addStream()
			}
			names := map[string]string{"streams": strings.Join(streams, ", "), "superStreams": b.Name}[kind]
			b.configure(replica.Embedded, fmt.Sprintf("%s: [%s], key: messageId, heartbeat: %s,", kind, names, heartbeat), "")
			checker := b.Follow(b.Name)
			requireFlow := func(within time.Duration) {
				t.Helper()
				began := time.Now()
				ctx, cancel := context.WithTimeout(b.Ctx, within)
				defer cancel()
				for _, p := range publishers {
					require.NoError(t, p.Publish(ctx, 1000))
				}
				for _, p := range publishers {
					require.NoError(t, checker.Await(ctx, p.Stream, p.Sent()))
				}
				t.Log("all lanes moved after", time.Since(began).Round(time.Millisecond))
			}

			first, second := b.Run(replica.Embedded), b.Run(replica.Embedded)
			b.awaitShares([]int{2, 2}, first, second)
			requireFlow(time.Minute)

			second.App.Kill()
			requireFlow(5 * time.Second)
			require.NoError(t, second.App.Restart())
			b.awaitShares([]int{2, 2}, first, second)

			first.App.Freeze()
			// The broker looks once a heartbeat and gives up after two silent ones.
			requireFlow(3*heartbeat + 2*time.Second)
			first.App.Thaw()
			b.awaitShares([]int{2, 2}, first, second)

			if kind == "superStreams" {
				addStream()
			}
			requireFlow(time.Minute)
			require.True(t, b.Finish(checker, publishers...).ExactlyOnce())
		})
	}
}

func (b *bridge) awaitShares(want []int, replicas ...*replica.Replica) {
	b.T.Helper()
	harness.Eventually(b.T, func(t *assert.CollectT) {
		var shares []int
		for _, r := range replicas {
			readiness, err := r.Readiness(b.Ctx)
			require.NoError(t, err)
			require.True(t, readiness.Ready, "%+v", readiness)
			shares = append(shares, len(slices.DeleteFunc(readiness.Partitions(), func(p replica.Partition) bool { return p.State != "running" })))
		}
		require.ElementsMatch(t, want, shares)
	})
}
