// Package harness runs the built sluice inside a test, on real brokers, and cleans up after it. An error fails the test.
package harness

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/kafkatest"
	"sluice/test/ledger"
	"sluice/test/replica"
	"sluice/test/stack"
	"sluice/test/streamtest"
)

// World is what one test has.
type World struct {
	T *testing.T
	// Ctx ends in time for a test that hangs to fail by itself, with the replicas' logs.
	Ctx context.Context
	// Name belongs in those of the test's topics, streams and groups.
	Name   string
	Dir    string
	Binary string
	Kafka  *kafkatest.Cluster
	// Resources is the folder that the next replica gets.
	Resources string
	// CommandEnv is added for each Command.
	CommandEnv []string

	ownRabbit *stack.RabbitMQ
	rabbit    *streamtest.Broker
}

// New makes a world on the shared brokers.
func New(t *testing.T) *World { return NewOn(t, stack.Brokers{}) }

// NewOn takes the shared broker in place of a nil one.
func NewOn(t *testing.T, own stack.Brokers) *World {
	w := &World{T: t, Name: stack.Name(t), Dir: t.TempDir(), ownRabbit: own.RabbitMQ}
	var err error
	w.Binary, err = replica.Build(t.Context())
	require.NoError(t, err)
	if own.Kafka != nil {
		w.Kafka = kafkatest.Connect(t, own.Kafka)
	} else {
		w.Kafka = kafkatest.Shared(t)
		w.Kafka.DeleteAtEnd(w.Name)
	}
	var cancel func()
	w.Ctx, cancel = context.WithTimeout(t.Context(), 5*stack.Patience/2)
	t.Cleanup(cancel)
	return w
}

// Rabbit connects at its first call, since many tests need no RabbitMQ.
func (w *World) Rabbit() *streamtest.Broker {
	if w.rabbit == nil {
		server := w.ownRabbit
		if server == nil {
			server = stack.SharedRabbitMQ(w.T)
		}
		w.rabbit = streamtest.Connect(w.T, server)
	}
	return w.rabbit
}

// Eventually repeats a check until it passes.
func Eventually(t testing.TB, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, stack.Patience, stack.Tick)
}

// Follow makes a topic of six partitions and checks what comes.
func (w *World) Follow(topic string) *ledger.Checker {
	w.Kafka.Create(topic, 6)
	checker, err := ledger.Follow(w.Kafka.Brokers(), topic)
	require.NoError(w.T, err)
	w.T.Cleanup(checker.Close)
	return checker
}

// Await waits until count messages of a stream have come.
func (w *World) Await(checker *ledger.Checker, stream string, count int) {
	w.T.Helper()
	ctx, cancel := context.WithTimeout(w.T.Context(), stack.Patience)
	defer cancel()
	require.NoError(w.T, checker.Await(ctx, stream, count))
}

// Finish gives the checker's report, and logs it.
func (w *World) Finish(checker *ledger.Checker, publishers ...*ledger.Publisher) ledger.Report {
	w.T.Helper()
	ctx, cancel := context.WithTimeout(w.T.Context(), stack.Patience)
	defer cancel()
	report, err := checker.Finish(ctx, publishers...)
	require.NoError(w.T, err)
	w.T.Log(report)
	return report
}
