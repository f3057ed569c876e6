package chaos

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/harness"
	"sluice/test/proxy"
	"sluice/test/replica"
	"sluice/test/stack"
)

// fault returns when its cause is over. A supervisor starts killed processes again.
type fault struct {
	name    string
	inflict func(*trial)
}

func app(r *replica.Replica) *stack.Process        { return r.App }
func daprd(r *replica.Replica) *stack.Process      { return r.Daprd }
func components(r *replica.Replica) *stack.Process { return r.Components }

func kill(name string, process func(*replica.Replica) *stack.Process) fault {
	return fault{"kill " + name, func(tr *trial) { process(tr.victim()).Kill() }}
}

// freeze lasts from less than a heartbeat to longer than it takes the broker to move the lanes.
func freeze(name string, process func(*replica.Replica) *stack.Process) fault {
	return fault{"freeze " + name, func(tr *trial) {
		p := process(tr.victim())
		p.Freeze()
		defer p.Thaw()
		tr.pause(200*time.Millisecond, 3*heartbeat)
	}}
}

var terminate = fault{"terminate sluice", func(tr *trial) {
	_, err := tr.victim().App.Terminate(tr.T.Context())
	require.NoError(tr.T, err)
}}

// zombieCalls has the component wake to a queue of commits that another owner has long made,
// while the app that could call them off still sleeps. Only their ETags keep them out.
var zombieCalls = fault{"wake stale commits", func(tr *trial) {
	r := tr.victim()
	r.Components.Freeze()
	tr.burst(60_000)
	time.Sleep(2 * time.Second)
	r.App.Freeze()
	defer r.App.Thaw()
	tr.awaitRecovery()
	r.Components.Thaw()
	time.Sleep(2 * time.Second)
}}

func network(name string, of func(*trial) *proxy.Proxy, longest time.Duration) []fault {
	return []fault{
		{"cut " + name, func(tr *trial) { of(tr).Cut() }},
		{"silence " + name, func(tr *trial) {
			of(tr).Silence(true)
			defer of(tr).Silence(false)
			tr.pause(500*time.Millisecond, longest)
		}},
	}
}

func (w *world) awaitCommit(done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(patience):
		require.Fail(w.T, "no commit came by")
	}
}

var commitFaults = []fault{
	{"drop a commit's reply", func(tr *trial) { tr.awaitCommit(tr.kafkaProxy.DropEndTxnReply()) }},
	{"hold back EndTxn", func(tr *trial) {
		tr.awaitCommit(tr.kafkaProxy.HoldEndTxn(tr.duration(20*time.Millisecond, time.Second)))
	}},
}

// kafkaLeader leads a partition of the output, of the state or of the transaction log.
func (tr *trial) kafkaLeader() *stack.KafkaNode {
	topics := []string{tr.topic, tr.StateTopic(), "__transaction_state"}
	topic, index := topics[tr.random.IntN(len(topics))], tr.random.Int32N(3)
	if tr.mode == replica.Stock {
		topic = tr.topic
	}
	var leader int
	require.EventuallyWithT(tr.T, func(t *assert.CollectT) {
		described, err := tr.Kafka.Admin.ListTopicsWithInternal(tr.T.Context())
		require.NoError(t, err)
		// Two nodes out at once would stop the cluster, so the last one must have caught up.
		for _, partition := range described[tr.topic].Partitions {
			require.Len(t, partition.ISR, len(tr.Kafka.Nodes))
		}
		leader = slices.IndexFunc(tr.Kafka.Nodes, func(node *stack.KafkaNode) bool { return node.ID == described[topic].Partitions[index].Leader })
		require.GreaterOrEqual(t, leader, 0)
	}, patience, 200*time.Millisecond)
	return tr.Kafka.Nodes[leader]
}

func (tr *trial) rabbitLeader() *stack.RabbitMQNode {
	stream := tr.feeds[tr.random.IntN(len(tr.feeds))].publisher.Stream
	url := fmt.Sprintf("%s/api/queues/%%2F/%s", strings.Replace(tr.Rabbit().ManagementURL(), "//", "//guest:guest@", 1), stream)
	var leader int
	require.EventuallyWithT(tr.T, func(t *assert.CollectT) {
		_, answer := harness.Call(tr.T.Context(), http.MethodGet, url, "")
		var queue struct {
			Leader string
			Online []string
		}
		require.NoError(t, json.Unmarshal([]byte(answer), &queue), answer)
		require.Len(t, queue.Online, len(tr.Rabbit().Nodes))
		leader = slices.IndexFunc(tr.Rabbit().Nodes, func(node *stack.RabbitMQNode) bool { return node.NodeName == queue.Leader })
		require.GreaterOrEqual(t, leader, 0)
	}, patience, 200*time.Millisecond)
	return tr.Rabbit().Nodes[leader]
}

// goOnWithout requires that a cluster's other nodes carry the records while one is out.
func (tr *trial) goOnWithout() {
	if len(tr.Kafka.Nodes) > 1 {
		tr.awaitRecovery()
	}
}

var brokerFaults = []fault{
	{"kill a Kafka leader", func(tr *trial) {
		node := tr.kafkaLeader()
		node.Kill()
		tr.goOnWithout()
		require.NoError(tr.T, node.Restart(tr.T.Context()))
	}},
	{"freeze a Kafka leader", func(tr *trial) {
		node := tr.kafkaLeader()
		node.Freeze()
		defer node.Thaw()
		tr.pause(time.Second, 8*time.Second)
	}},
	{"kill a RabbitMQ leader", func(tr *trial) {
		node := tr.rabbitLeader()
		node.Kill()
		tr.goOnWithout()
		require.NoError(tr.T, node.Restart(tr.T.Context()))
	}},
}

// deckFor holds each fault that the mode can have, and the quick ones as often as repeats.
func deckFor(mode replica.Mode, repeats int) []fault {
	kafka := network("Kafka", func(tr *trial) *proxy.Proxy { return tr.kafkaProxy }, 12*time.Second)
	rabbit := network("RabbitMQ", func(tr *trial) *proxy.Proxy { return tr.rabbitProxy }, 3*heartbeat)
	quick := []fault{kill("sluice", app), terminate, kafka[0], rabbit[0]}
	slow := append([]fault{freeze("sluice", app), kafka[1], rabbit[1]}, brokerFaults...)
	if mode != replica.Embedded {
		quick, slow = append(quick, kill("daprd", daprd)), append(slow, freeze("daprd", daprd))
	}
	if mode == replica.Sidecar {
		quick, slow = append(quick, kill("components", components)), append(slow, freeze("components", components), zombieCalls)
	}
	if mode != replica.Stock {
		quick = append(quick, commitFaults...)
	}
	return append(slices.Repeat(quick, repeats), slow...)
}
