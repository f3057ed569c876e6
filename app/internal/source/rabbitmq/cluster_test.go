//go:build long

package rabbitmq

import (
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/test/stack"
)

// The nodes listen on 127.0.0.1 but advertise this, where only exposeAdvertised makes them reachable.
const advertisedHost = "127.0.0.2"

type threeNodes struct{ *stack.RabbitMQ }

func (c threeNodes) advertised(node int) string {
	return strings.Replace(c.Nodes[node].StreamAddr(), "127.0.0.1", advertisedHost, 1)
}

func (c threeNodes) exposeAdvertised(t *testing.T) {
	for i, node := range c.Nodes {
		newBalancer(t, c.advertised(i), node.StreamAddr())
	}
}

// settings makes a stream with one record, led by a node, and reads it through the given nodes.
func (c threeNodes) settings(t *testing.T, leader, members int, through ...int) *config.RabbitMQ {
	settings := settingsFor("", stack.Name(t))
	_, err := channelTo(t, c.Nodes[leader].AMQPURL()).QueueDeclare(settings.Streams[0], true, false, false, false,
		amqp091.Table{"x-queue-type": "stream", "x-initial-cluster-size": members, "x-queue-leader-locator": "client-local"})
	require.NoError(t, err)
	c.publish(t, settings, "first")
	settings.Addresses = []string{c.StreamAddr()}
	s := newSource(t, settings).(*source)
	require.Eventually(t, func() bool {
		running, err := s.members(t.Context(), settings.Streams[0])
		return err == nil && len(running.Replicas) == members-1
	}, patience, poll)
	settings.Addresses = nil
	for _, node := range through {
		settings.Addresses = append(settings.Addresses, c.Nodes[node].StreamAddr())
	}
	return settings
}

func (c threeNodes) publish(t *testing.T, settings *config.RabbitMQ, body string) {
	broker{RabbitMQ: c.RabbitMQ, t: t}.publish091(settings.Streams[0], amqp091.Publishing{Body: []byte(body)})
}

func requireWorks(t *testing.T, settings *config.RabbitMQ) {
	l := newLane(t, settings)
	require.Equal(t, []string{"first"}, readTo(t, open(t, l, position{}.encode()), 1).bodies())
	requireShares(t, patience, []int32{1}, startReplica(t, settings))
}

func TestCluster(t *testing.T) {
	c := threeNodes{startBroker(t, stack.RabbitMQOptions{Nodes: 3, Config: map[string]string{"stream.advertised_host": advertisedHost}})}

	t.Run("the advertised address is followed", func(t *testing.T) {
		c.exposeAdvertised(t)
		requireWorks(t, c.settings(t, 2, 1, 0))
		checkStarts(t, connect(t, c.RabbitMQ))
	})
	t.Run("an unreachable one is named", func(t *testing.T) {
		settings := c.settings(t, 2, 1, 0)
		err := startError(t, settings)
		for _, text := range []string{c.advertised(2), settings.Addresses[0], "loadBalancer: true"} {
			require.ErrorContains(t, err, text)
		}
	})
	t.Run("a configured address stands in for it", func(t *testing.T) { requireWorks(t, c.settings(t, 2, 1, 0, 1, 2)) })
	t.Run("a load balancer is dialled until it hits", func(t *testing.T) {
		settings := c.settings(t, 2, 1, 0, 1, 2)
		settings.Addresses, settings.LoadBalancer = []string{newBalancer(t, "127.0.0.1:0", settings.Addresses...).address}, true
		requireWorks(t, settings)
	})
	t.Run("a replica serves, but only the leader declares a gap", func(t *testing.T) {
		settings := c.settings(t, 2, 3, 0)
		requireWorks(t, settings)
		l, ahead := newLane(t, settings), position{Offset: 9, Chunk: fingerprint{ID: 8, Time: 1, CRC: 1}}.encode()
		_, err := l.Open(testContext(t), ahead)
		requireOutage(t, err)
		require.ErrorContains(t, err, "only the leader can tell")
		c.exposeAdvertised(t)
		_, err = l.Open(testContext(t), ahead)
		require.Contains(t, requireGap(t, err).Reason, "recreated or truncated")
	})
	t.Run("the leader is killed", func(t *testing.T) {
		settings := c.settings(t, 2, 3, 2, 1, 0)
		l, owner := newLane(t, settings), startReplica(t, settings)
		requireShares(t, patience, []int32{1}, owner)
		r := open(t, l, startOfLane(t, l))
		stored := readTo(t, r, 1).position

		c.Nodes[2].Kill()
		killed := time.Now()
		_, err := r.Read(testContext(t), batchBytes)
		requireOutage(t, err)
		c.publish(t, settings, "second")
		for read := (haul{}); len(read.records) == 0; time.Sleep(poll) {
			if r, err = l.Open(testContext(t), stored); err == nil {
				read, err = tryReadTo(t, r, 2)
				r.Close()
			}
			if err != nil {
				requireOutage(t, err)
				require.Less(t, time.Since(killed), patience, err)
				continue
			}
			require.Equal(t, []string{"second"}, read.bodies())
		}
		t.Logf("read again after %s", time.Since(killed))
		require.Eventually(t, func() bool { return owner.terms.Load() > 1 && owner.owns.Load() == 1 }, patience, poll,
			"the broker keeps a dead node's consumers active for a minute")
		t.Logf("owned again after %s", time.Since(killed))
	})
}
