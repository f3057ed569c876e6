package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/ledger"
	"sluice/test/replica"
)

// These tests measure time, so they run alone.
func TestReplicasShareLanesAndTakeOver(t *testing.T) {
	const heartbeat = 2 * time.Second
	for _, kind := range []string{"streams", "superStreams"} {
		t.Run(kind, func(t *testing.T) {
			b := newBridge(t)
			require.NoError(t, b.channel.ExchangeDeclare(b.name, "direct", true, false, false, false, nil))
			var streams []string
			var publishers []*ledger.Publisher
			addStream := func() {
				name := fmt.Sprint(b.name, "-", len(streams))
				b.createStream(name)
				require.NoError(t, b.channel.QueueBind(name, name, b.name, false, amqp091.Table{"x-stream-partition-order": len(streams)}))
				streams, publishers = append(streams, name), append(publishers, b.publisher(name))
			}
			for range 4 {
				addStream()
			}
			names := map[string]string{"streams": strings.Join(streams, ", "), "superStreams": b.name}[kind]
			b.configure(replica.Embedded, fmt.Sprintf("%s: [%s], key: messageId, heartbeat: %s,", kind, names, heartbeat), "")
			checker := b.follow()
			requireFlow := func(within time.Duration) {
				t.Helper()
				began := time.Now()
				ctx, cancel := context.WithTimeout(b.ctx, within)
				defer cancel()
				for _, p := range publishers {
					require.NoError(t, p.Publish(ctx, 1000))
				}
				for _, p := range publishers {
					require.NoError(t, checker.Await(ctx, p.Stream, p.Sent()))
				}
				t.Log("all lanes moved after", time.Since(began).Round(time.Millisecond))
			}

			first, second := b.run(replica.Embedded), b.run(replica.Embedded)
			b.awaitShares([]int{2, 2}, first, second)
			requireFlow(patience)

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
			requireFlow(patience)
			require.True(t, b.finish(checker, publishers...).ExactlyOnce())
		})
	}
}

func (b *bridge) awaitShares(want []int, replicas ...*replica.Replica) {
	b.t.Helper()
	require.EventuallyWithT(b.t, func(t *assert.CollectT) {
		var shares []int
		for _, r := range replicas {
			readiness, err := r.Readiness(b.ctx)
			require.NoError(t, err)
			require.True(t, readiness.Ready, "%+v", readiness)
			shares = append(shares, len(slices.DeleteFunc(readiness.Partitions(), func(p replica.Partition) bool { return p.State != "running" })))
		}
		require.ElementsMatch(t, want, shares)
	}, patience, 5*tick)
}
