//go:build long

package chaos

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/harness"
	"sluice/test/kafkatest"
	"sluice/test/replica"
	"sluice/test/stack"
)

var copyRounds = flag.Int("copy-rounds", 4, "how often each fault comes while a topic is copied")

const (
	copyTopic      = "ledger"
	copyPartitions = 64 // at most
)

// copyTrial copies a topic from a cluster of three to another. Each partition's committed values count from 0.
type copyTrial struct {
	*world   // its Kafka is the target
	source   *kafkatest.Cluster
	random   *rand.Rand
	replicas []*replica.Replica

	partitions, backlog atomic.Int32
	sent, arrived       [copyPartitions]atomic.Int64
}

func TestCopyingWhileReplicasComeAndGo(t *testing.T) {
	occupy(t)
	c := &copyTrial{world: &world{kafkaProxy: newProxy(t)}, random: rand.New(rand.NewPCG(*seed, 0))}
	c.World = harness.NewOn(t, stack.Brokers{Kafka: kafkatest.Start(t, stack.KafkaOptions{Front: c.kafkaProxy.Kafka}).Kafka})
	c.source = kafkatest.Start(t, stack.KafkaOptions{Nodes: 3})
	c.source.Create(copyTopic, 20)
	c.partitions.Store(20)

	following, stopFollowing := context.WithCancel(t.Context())
	writing, stopWriting := context.WithCancel(t.Context())
	var follower, writers sync.WaitGroup
	defer func() { stopWriting(); stopFollowing(); writers.Wait(); follower.Wait() }()
	follower.Go(func() { c.check(following) })
	writers.Go(func() { c.write(writing) })
	writers.Go(func() { c.writeAborted(writing) })
	c.join("")
	c.join("")

	deck := c.deck()
	for range *copyRounds {
		for _, i := range c.random.Perm(len(deck)) {
			c.awaitCopy(1)
			c.backlog.Store(10)
			time.Sleep(time.Duration(c.random.IntN(300)) * time.Millisecond)
			began := time.Now()
			deck[i].inflict()
			over := time.Now()
			c.awaitCopy(1)
			t.Logf("%s: lasted %s, caught up %s later", deck[i].name, over.Sub(began).Round(100*time.Millisecond), time.Since(over).Round(100*time.Millisecond))
		}
	}
	stopWriting()
	writers.Wait()
	c.awaitCopy(0)
	for len(c.replicas) > 0 {
		c.leave()
	}
	// A repeat of the last records would come before these.
	c.writeRound(c.producer(), 1)
	c.join("")
	c.awaitCopy(0)
	var total int64
	for i := range c.sent {
		require.Equal(t, c.sent[i].Load(), c.arrived[i].Load())
		total += c.sent[i].Load()
	}
	t.Logf("seed %d: %d records in %d partitions through %d faults", *seed, total, c.partitions.Load(), *copyRounds*len(deck))
}

type copyFault struct {
	name    string
	inflict func()
}

func (c *copyTrial) deck() []copyFault {
	return []copyFault{
		{"one joins, one leaves", func() { c.join(""); c.awaitCopy(1); c.leave() }},
		{"one is killed, one joins", func() { c.takeOut().App.Kill(); c.awaitCopy(1); c.join("") }},
		{"one freezes until its lanes have moved", func() {
			frozen := c.replicas[c.random.IntN(len(c.replicas))].App
			frozen.Freeze()
			defer frozen.Thaw()
			c.awaitCopy(1)
		}},
		{"a rival in another group claims every lane", func() {
			c.join(", group: rival")
			time.Sleep(4 * time.Second)
			c.replicas[len(c.replicas)-1].App.Kill()
			c.replicas = c.replicas[:len(c.replicas)-1]
		}},
		{"the source grows", func() {
			count := min(c.partitions.Load()+3, copyPartitions)
			_, err := c.source.Admin.UpdatePartitions(c.T.Context(), int(count), copyTopic)
			require.NoError(c.T, err)
			c.partitions.Store(count)
		}},
		{"a broker of the source is killed", func() {
			require.EventuallyWithT(c.T, func(t *assert.CollectT) {
				described, err := c.source.Admin.ListTopicsWithInternal(c.T.Context())
				require.NoError(t, err)
				described.EachPartition(func(p kadm.PartitionDetail) { require.Len(t, p.ISR, len(c.source.Nodes)) })
			}, patience, 200*time.Millisecond)
			node := c.source.Nodes[c.random.IntN(len(c.source.Nodes))]
			node.Kill()
			c.awaitCopy(1)
			require.NoError(c.T, node.Restart(c.T.Context()))
		}},
		{"the target is cut off", c.kafkaProxy.Cut},
		{"a commit's reply is dropped", func() { c.awaitCommit(c.kafkaProxy.DropEndTxnReply()) }},
	}
}

func (c *copyTrial) producer(options ...kgo.Opt) *kgo.Client {
	return c.source.Client(append(options, kgo.DefaultProduceTopic(copyTopic), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMaxAge(time.Second))...)
}

// join starts a replica in either mode that has transactions.
func (c *copyTrial) join(more string) {
	mode := []replica.Mode{replica.Embedded, replica.Sidecar}[c.random.IntN(2)]
	pipeline := replica.Pipeline("copy", fmt.Sprintf("component: source, topics: [%s]%s", copyTopic, more), "topic: $source")
	c.Write(replica.Components(mode, c.Kafka.Fronts(), "sluice-state", "") +
		replica.KafkaComponent("source", "pubsub.kafka-txn", c.source.Brokers()) + strings.Replace(pipeline, "{rabbitmq:", "{kafka:", 1))
	r := c.Run(mode)
	c.replicas = append(c.replicas, r)
	require.NoError(c.T, r.WaitReady(c.T.Context()))
}

func (c *copyTrial) takeOut() *replica.Replica {
	i := c.random.IntN(len(c.replicas))
	r := c.replicas[i]
	c.replicas = slices.Delete(c.replicas, i, i+1)
	return r
}

func (c *copyTrial) leave() {
	c.Terminate(c.takeOut())
}

func (c *copyTrial) write(ctx context.Context) {
	producer := c.producer()
	for ctx.Err() == nil {
		if c.backlog.Add(-1) > 0 {
			c.writeRound(producer, 500)
			continue
		}
		c.writeRound(producer, 5)
		time.Sleep(100 * time.Millisecond)
	}
}

func (c *copyTrial) writeRound(producer *kgo.Client, each int64) {
	partitions := c.partitions.Load()
	require.EventuallyWithT(c.T, func(t *assert.CollectT) {
		// The producer refuses a partition that it has not heard of.
		last := &kgo.Record{Partition: partitions - 1, Value: strconv.AppendInt(nil, c.sent[partitions-1].Load(), 10)}
		require.NoError(t, producer.ProduceSync(c.T.Context(), last).FirstErr())
	}, patience, 100*time.Millisecond)
	c.sent[partitions-1].Add(1)
	var records []*kgo.Record
	for partition := range partitions {
		for n := range each {
			records = append(records, &kgo.Record{Partition: partition, Value: strconv.AppendInt(nil, c.sent[partition].Load()+n, 10)})
		}
	}
	assert.NoError(c.T, producer.ProduceSync(c.T.Context(), records...).FirstErr())
	for partition := range partitions {
		c.sent[partition].Add(each)
	}
}

// writeAborted scatters records that must never be copied. Whatever fails here, none is committed.
func (c *copyTrial) writeAborted(ctx context.Context) {
	for ctx.Err() == nil {
		producer := c.producer(kgo.TransactionalID("aborted"), kgo.TransactionTimeout(5*time.Second))
		for partition := int32(0); ctx.Err() == nil && producer.BeginTransaction() == nil; partition = (partition + 1) % 20 {
			producer.ProduceSync(ctx, &kgo.Record{Partition: partition, Value: []byte("aborted")})
			if producer.EndTransaction(c.T.Context(), kgo.TryAbort) != nil {
				break
			}
			time.Sleep(50 * time.Millisecond)
		}
		producer.Close()
		time.Sleep(100 * time.Millisecond)
	}
}

// check notices a record that is lost, doubled, reordered, aborted or in another partition.
func (c *copyTrial) check(ctx context.Context) {
	consumer := c.Kafka.Client(kgo.ConsumeTopics(copyTopic), kgo.MetadataMaxAge(time.Second), kgo.FetchMaxWait(200*time.Millisecond))
	for ctx.Err() == nil {
		for r := range consumer.PollFetches(ctx).RecordsAll() {
			if want := c.arrived[r.Partition].Add(1) - 1; string(r.Value) != strconv.FormatInt(want, 10) {
				c.T.Errorf("partition %d has %s at offset %d, where %d belongs", r.Partition, r.Value, r.Offset, want)
				return
			}
		}
	}
}

// awaitCopy waits until each partition has all that was sent, and some records more.
func (c *copyTrial) awaitCopy(more int64) {
	c.T.Helper()
	var marks []int64
	for partition := range c.partitions.Load() {
		marks = append(marks, c.sent[partition].Load()+more)
	}
	for partition, mark := range marks {
		require.Eventually(c.T, func() bool { return c.T.Failed() || c.arrived[partition].Load() >= mark }, patience, 10*time.Millisecond, "partition %d", partition)
	}
	require.False(c.T, c.T.Failed())
}
