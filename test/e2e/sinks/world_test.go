package sinks

import (
	"testing"

	"sluice/test/harness"
	"sluice/test/replica"
	"sluice/test/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

// world is a topic of one partition on the shared Kafka. Its streams and pipelines have that name too.
type world struct{ *harness.World }

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{harness.New(t)}
	w.Kafka.Create(w.Name, 1)
	return w
}

// example gives an example's resources, with this world's addresses and more pairs of old and new text.
func (w *world) example(name string, pairs ...string) string {
	return w.Example(name+"/*.yaml", append(pairs, "localhost:5552", w.Rabbit().StreamAddr())...)
}

func (w *world) start(resources string) *replica.Replica {
	w.Write(resources)
	return w.Run(replica.Embedded)
}
