package rabbitmq

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/source/rabbitmq/stream"
	"sluice/test/stack"
)

func TestSilentPeerIsNoticedAndLosesItsLane(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	name := b.newStream()
	b.publish(name, []string{"before"})
	proxy := newBalancer(t, "127.0.0.1:0", b.StreamAddr())
	settings := settingsFor(proxy.address, name)
	settings.Heartbeat = time.Second
	l := newLane(t, settings)
	owned, release, err := l.Acquire(testContext(t), func() {})
	require.NoError(t, err)
	defer release()
	rival := startReplica(t, b.settings(name))
	r := open(t, l, startOfLane(t, l))
	stored := readTo(t, r, 1).position

	proxy.silent.Store(true)
	silenced := time.Now()
	b.publish(name, []string{"after"})
	_, err = r.Read(testContext(t), batchBytes)
	require.ErrorIs(t, err, stream.ErrSilent)
	requireOutage(t, err)
	receive(t, owned.Done())
	require.ErrorIs(t, context.Cause(owned), stream.ErrSilent)
	require.Less(t, time.Since(silenced), 4*settings.Heartbeat, "two heartbeats, and as much again for a busy machine")
	requireShares(t, 6*settings.Heartbeat, []int32{1}, rival)

	require.Equal(t, []string{"after"}, readRest(t, newLane(t, b.settings(name)), stored).bodies(), "at another address")
}

func TestIdleAndStalledReadersOutlastManyHeartbeats(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	idle, backlog := b.newStream(), b.newStream()
	const records = 30 // more than the sockets hold
	for range records {
		b.publish(backlog, []string{strings.Repeat("x", 900_000)})
	}
	settings := b.settings(idle, backlog)
	settings.Heartbeat = time.Second
	lanes, err := newSource(t, settings).Lanes(t.Context())
	require.NoError(t, err)
	owned, release, err := lanes[1].Acquire(testContext(t), func() {})
	require.NoError(t, err)
	defer release()
	waiting, stalled := open(t, lanes[0], position{}.encode()), open(t, lanes[1], position{}.encode())

	ctx, cancel := context.WithTimeout(t.Context(), 5*settings.Heartbeat)
	defer cancel()
	_, err = waiting.Read(ctx, batchBytes)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.Len(t, readTo(t, stalled, records).records, records)
	b.publish(backlog, []string{"still connected"})
	require.Len(t, readTo(t, stalled, records+1).records, 1)
	require.NoError(t, owned.Err())
}

func TestDeadAddressIsPassedOver(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	name := b.newStream()
	b.publish(name, []string{"a"})
	settings := settingsFor(stack.FreeAddr(), name)
	err := startError(t, settings)
	requireOutage(t, err)
	require.ErrorContains(t, err, settings.Addresses[0])

	settings.Addresses = append(settings.Addresses, b.StreamAddr())
	require.Len(t, readAll(t, newLane(t, settings)).records, 1)
}
