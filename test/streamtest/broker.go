// Package streamtest lets a test make and fill RabbitMQ streams over AMQP 0-9-1. An error fails the test.
package streamtest

import (
	"testing"

	"github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"sluice/test/ledger"
	"sluice/test/stack"
)

// Broker is one test's access to a RabbitMQ.
type Broker struct {
	*stack.RabbitMQ
	Channel *amqp091.Channel

	t testing.TB
}

// Connect gives access until the test ends.
func Connect(t testing.TB, rabbit *stack.RabbitMQ) *Broker {
	conn, err := amqp091.Dial(rabbit.AMQPURL())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	channel, err := conn.Channel()
	require.NoError(t, err)
	require.NoError(t, channel.Confirm(false))
	return &Broker{RabbitMQ: rabbit, Channel: channel, t: t}
}

// Create makes streams, which are deleted when the test ends. On a cluster their leaders are spread.
func (b *Broker) Create(streams ...string) {
	b.t.Helper()
	for _, name := range streams {
		_, err := b.Channel.QueueDeclare(name, true, false, false, false, amqp091.Table{"x-queue-type": "stream", "x-queue-leader-locator": "balanced"})
		require.NoError(b.t, err)
		b.t.Cleanup(func() { _, _ = b.Channel.QueueDelete(name, false, false, false) })
	}
}

// Bind makes a stream a partition of a super stream, which need not exist yet.
func (b *Broker) Bind(superStream, stream string, order int) {
	b.t.Helper()
	require.NoError(b.t, b.Channel.ExchangeDeclare(superStream, "direct", true, false, false, false, nil))
	require.NoError(b.t, b.Channel.QueueBind(stream, stream, superStream, false, amqp091.Table{"x-stream-partition-order": order}))
}

// Publish waits for each message's confirm, so each is a chunk of its own.
func (b *Broker) Publish(stream string, messages ...amqp091.Publishing) {
	b.t.Helper()
	for _, message := range messages {
		confirm, err := b.Channel.PublishWithDeferredConfirm("", stream, true, false, message)
		require.NoError(b.t, err)
		require.True(b.t, confirm.Wait())
	}
}

// PublishText publishes messages that have only a body.
func (b *Broker) PublishText(stream string, bodies ...string) {
	b.t.Helper()
	for _, body := range bodies {
		b.Publish(stream, amqp091.Publishing{Body: []byte(body)})
	}
}

// Addresses lists the stream port of each node.
func (b *Broker) Addresses() []string {
	addresses := []string{b.StreamAddr()}
	for _, node := range b.Nodes {
		if node.StreamAddr() != b.StreamAddr() {
			addresses = append(addresses, node.StreamAddr())
		}
	}
	return addresses
}

// Publisher gives one of numbered messages, which is closed when the test ends.
func (b *Broker) Publisher(stream string) *ledger.Publisher {
	publisher := &ledger.Publisher{Addresses: b.Addresses(), Stream: stream}
	b.t.Cleanup(publisher.Close)
	return publisher
}
