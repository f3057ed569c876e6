package chaos

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/test/harness"
	"sluice/test/proxy"
	"sluice/test/stack"
)

// patience is how long sluice may take to recover before it counts as needing an operator.
const patience = stack.Patience

func TestMain(m *testing.M) {
	// The long tests share the cores by occupy, and one that waits there must not keep another from starting.
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	stack.Main(m)
}

// world is private brokers, each behind a proxy.
type world struct {
	*harness.World
	kafkaProxy, rabbitProxy *proxy.Proxy
	balancer                string
}

func newProxy(t *testing.T) *proxy.Proxy {
	p := proxy.New()
	t.Cleanup(p.Close)
	return p
}

func newWorld(t *testing.T, kafka stack.KafkaOptions) *world {
	w := &world{kafkaProxy: newProxy(t), rabbitProxy: newProxy(t)}
	kafka.Front = w.kafkaProxy.Kafka
	brokers, err := stack.StartBrokers(t.Context(), kafka, stack.RabbitMQOptions{Nodes: kafka.Nodes})
	require.NoError(t, err)
	t.Cleanup(brokers.Stop)
	w.World = harness.NewOn(t, *brokers)
	w.balancer = w.rabbitProxy.Balance(w.Rabbit().Addresses()...)
	return w
}

func (w *world) directSource() string {
	return fmt.Sprintf(`key: messageId, addresses: ["%s"]`, strings.Join(w.Rabbit().Addresses(), `", "`))
}
