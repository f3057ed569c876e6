//go:build long

package chaos

import (
	"context"
	"flag"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/test/ledger"
	"sluice/test/replica"
	"sluice/test/stack"
)

var faults = flag.Int("faults", 100, "in each trial on clusters, with 50,000 records a fault")

// Over its two transaction versions, each mode moves 10M records through 200 faults.
func TestClusters(t *testing.T) {
	t.Parallel()
	for _, mode := range []replica.Mode{replica.Sidecar, replica.Embedded} {
		for _, version := range []int{1, 2} {
			t.Run(fmt.Sprintf("%s-v%d", mode, version), func(t *testing.T) {
				occupy(t)
				w := newWorld(t, stack.KafkaOptions{Nodes: 3, TransactionVersion: version})
				require.True(t, w.try(plan{mode: mode, deck: deckFor(mode, 4), faults: *faults, records: *faults * 50_000}).ExactlyOnce())
			})
		}
	}
	t.Run("stock", func(t *testing.T) {
		occupy(t)
		w, deck := newWorld(t, stack.KafkaOptions{Nodes: 3}), deckFor(replica.Stock, 4)
		require.True(t, w.try(plan{mode: replica.Stock, deck: deck, faults: len(deck), records: 1_000_000}).AtLeastOnce())
	})
}

// It times restarts, so it runs alone.
func TestAScopeOutlivesItsProducerEpochAndCompaction(t *testing.T) {
	const name, state, commits = "epochs", "epochs.state", 40_000
	w, ctx := newWorld(t, stack.KafkaOptions{}), t.Context()
	w.Rabbit().Create(name)
	checker, publisher := w.Follow(name), w.Rabbit().Publisher(name)
	w.Write(replica.Components(replica.Embedded, w.Kafka.Brokers(), state, "") + replica.Pipeline(name, w.directSource()+", streams: ["+name+"]", "topic: "+name, "commitPeriod: 1ms"))
	r := w.Run(replica.Embedded)
	require.NoError(t, r.WaitReady(ctx))
	w.Kafka.Set(state, "segment.ms", "20000")
	transaction := func() kadm.ListedTransaction {
		transactions, err := w.Kafka.Admin.ListTransactions(ctx, nil, nil)
		require.NoError(t, err)
		const id = "sluice." + state + ":sluice||{" + name + "/" + name + "}"
		require.Contains(t, transactions, id)
		return transactions[id]
	}

	const offsetsPerCommit = 3 // the position, the sequence numbers and the marker
	var busiest kadm.ListedOffset
	for busiest.Offset < offsetsPerCommit*commits+10 {
		for range 500 {
			require.NoError(t, publisher.Publish(ctx, 1))
			time.Sleep(3 * time.Millisecond)
		}
		ends, err := w.Kafka.Admin.ListEndOffsets(ctx, state)
		require.NoError(t, err)
		ends.Each(func(end kadm.ListedOffset) {
			if end.Offset > busiest.Offset {
				busiest = end
			}
		})
	}
	w.Await(checker, name, publisher.Sent())
	require.Equal(t, 1, strings.Count(r.App.Log(), "msg=resuming"), "the lane was interrupted")
	left := w.countRecords(busiest)
	require.Less(t, left, commits/2, "the state topic was not compacted")

	restart := func() time.Duration {
		r.App.Kill()
		require.NoError(t, publisher.Publish(ctx, 1))
		began := time.Now()
		require.NoError(t, r.App.Restart())
		w.Await(checker, name, publisher.Sent())
		return time.Since(began)
	}
	took := restart()
	t.Logf("%d commits, %d records left by compaction, resumed in %s", busiest.Offset/offsetsPerCommit, left, took.Round(time.Millisecond))
	require.Less(t, took, 5*time.Second)

	// The epoch rises with each claim, so claims take it over its end.
	r.App.Kill()
	before := transaction()
	w.raiseEpoch(before.TxnID, math.MaxInt16-5)
	for range 10 {
		require.Less(t, restart(), 5*time.Second)
	}
	require.NotEqual(t, before.ProducerID, transaction().ProducerID, "the epoch did not wrap")
	require.True(t, w.Finish(checker, publisher).ExactlyOnce())
}

func (w *world) raiseEpoch(transactionalID string, to int16) {
	client := w.Kafka.Client()
	req := kmsg.NewPtrInitProducerIDRequest()
	req.TransactionalID, req.TransactionTimeoutMillis = &transactionalID, 10_000
	for epoch := int16(0); epoch < to; {
		resp, err := req.RequestWith(w.T.Context(), client)
		require.NoError(w.T, err)
		epoch = resp.ProducerEpoch
	}
}

func (w *world) countRecords(end kadm.ListedOffset) (count int) {
	consumer := w.Kafka.Client(kgo.FetchIsolationLevel(kgo.ReadUncommitted()), kgo.KeepControlRecords(),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{end.Topic: {end.Partition: kgo.NewOffset().AtStart()}}))
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(w.T.Context(), patience)
	defer cancel()
	for next := int64(0); next < end.Offset; {
		fetches := consumer.PollFetches(ctx)
		require.NoError(w.T, fetches.Err())
		for r := range fetches.RecordsAll() {
			if next = r.Offset + 1; !r.Attrs.IsControl() {
				count++
			}
		}
	}
	return count
}

func TestKafkaDownForFiveMinutesBehindABacklog(t *testing.T) {
	t.Parallel()
	// The bounds of docs/guarantees.md.
	bounds := map[replica.Mode]int64{replica.Embedded: 200e6, replica.Sidecar: 400e6}
	w, ctx := newWorld(t, stack.KafkaOptions{}), t.Context()
	type bridge struct {
		*replica.Replica
		mode      replica.Mode
		publisher *ledger.Publisher
		checker   *ledger.Checker
	}
	small, large := w.Rabbit().Publisher("small"), w.Rabbit().Publisher("large")
	small.Padding, large.Padding = 200, 900_000
	backlogs := map[*ledger.Publisher]int{small: 10_000_000, large: 2500}
	for publisher, count := range backlogs {
		w.Rabbit().Create(publisher.Stream)
		require.NoError(t, publisher.Publish(ctx, count))
	}
	var bridges []bridge
	for publisher := range backlogs {
		for mode := range bounds {
			name := publisher.Stream + "-" + string(mode)
			// Compression keeps the copies of 4 GB on a RAM disk small.
			resources := replica.KafkaComponent("kafka", "pubsub.kafka-txn", w.Kafka.Brokers(), "name: compression, value: lz4") +
				replica.KafkaComponent("offsets", "state.kafka-txn", w.Kafka.Brokers()) +
				replica.Pipeline(name, w.directSource()+", streams: ["+publisher.Stream+"]", "topic: "+name)
			b := bridge{mode: mode, publisher: publisher, checker: w.Follow(name)}
			w.Write(resources)
			b.Replica = w.Run(mode)
			w.Await(b.checker, publisher.Stream, 1)
			b.App.Freeze() // or it would be through before the others have begun
			bridges = append(bridges, b)
		}
	}
	for _, b := range bridges {
		b.App.Thaw()
	}
	time.Sleep(300 * time.Millisecond)
	w.Kafka.Nodes[0].Kill()
	time.Sleep(5 * time.Minute)
	for _, b := range bridges {
		readiness, err := b.Readiness(ctx)
		require.NoError(t, err)
		require.Equal(t, "retrying", readiness.Pipelines[0].State)
		require.Less(t, b.checker.Reached(b.publisher.Stream), b.publisher.Sent()/4)
	}
	require.NoError(t, w.Kafka.Nodes[0].Restart(ctx))

	var draining sync.WaitGroup
	for _, b := range bridges {
		draining.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, 5*patience)
			defer cancel()
			assert.NoError(t, b.checker.Await(ctx, b.publisher.Stream, b.publisher.Sent()))
		})
	}
	draining.Wait()
	for _, b := range bridges {
		peak, err := b.PeakMemory()
		require.NoError(t, err)
		report := w.Finish(b.checker, b.publisher)
		t.Logf("%s messages, %s: peak %d MB", b.publisher.Stream, b.mode, peak/1e6)
		assert.Less(t, peak, bounds[b.mode])
		assert.True(t, report.ExactlyOnce())
	}
}
