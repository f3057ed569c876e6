package kafkatxn_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/dapr/components-contrib/pubsub"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"sluice/components/commit"
)

func TestReorderedCommitsLandInOrder(t *testing.T) {
	p := newFixture(t).process()
	p.claim("c")
	var calls errgroup.Group
	for _, call := range []commit.Call{commitOf("c", 2, "1", "2", false), commitOf("c", 1, "0", "1", true), commitOf("c", 0, "c", "0", true)} {
		calls.Go(func() error { return p.call(call) })
		time.Sleep(20 * time.Millisecond)
	}
	require.NoError(t, calls.Wait())
	p.requireOutput("0", "1", "2")
	p.requireValue(laneKey, "2")
}

func TestARepeatedCommitLandsOnce(t *testing.T) {
	p := newFixture(t).process()
	p.claim("c")
	require.NoError(t, p.call(commitOf("c", 0, "c", "0", false)))
	require.ErrorContains(t, p.call(commitOf("c", 0, "c", "0", false)), "came twice")
	require.NoError(t, p.call(commitOf("c", 1, "0", "1", false)))
	p.requireOutput("0", "1")
}

func TestAClaimShutsOutTheLastOwner(t *testing.T) {
	f := newFixture(t)
	old, next := f.process(), f.process()
	old.claim("a")
	require.NoError(t, old.call(commitOf("a", 0, "a", "kept", false)))
	require.NoError(t, next.set("app||warm", "so that the claim comes within the wait for more", nil))
	require.NoError(t, old.call(commitOf("a", 1, "kept", "aborted", true)))

	next.claim("b")
	value, etag := next.get(laneKey)
	require.Equal(t, "b", *etag)
	want := []string{"kept", "b0"}
	if value != "kept" { // The old owner gave up waiting first, and committed.
		require.Equal(t, "aborted", value)
		want = []string{"kept", "aborted", "b0"}
	}
	require.NoError(t, next.call(commitOf("b", 0, "b", "b0", true)))
	require.Error(t, old.call(commitOf("a", 2, "aborted", "late", false)))
	require.ErrorIs(t, old.call(commitOf("a", 3, "late", "later", false)), commit.ErrFenced)
	require.NoError(t, next.call(commitOf("b", 1, "b0", "b1", false)), "the stale owner did not take the id back")
	f.requireOutput(append(want, "b1")...)
}

func TestAnOrdinaryWriteFencesAClaim(t *testing.T) {
	p := newFixture(t).process()
	p.claim("c")
	require.NoError(t, p.set(laneKey, "moved by hand", nil))
	require.ErrorIs(t, p.call(commitOf("c", 0, "c", "0", false)), commit.ErrFenced)
	p.requireValue(laneKey, "moved by hand")
}

func TestABrokenPromiseOfMoreDoesNotHoldConsumersUp(t *testing.T) {
	p := newFixture(t).process()
	p.claim("c")
	require.NoError(t, p.call(commitOf("c", 0, "c", "0", true)))
	p.requireOutput("0")
	p.requireValue(laneKey, "0")
}

func TestARejectedRecordAbortsTheWholeCommit(t *testing.T) {
	f := newFixture(t)
	_, err := f.admin.CreateTopic(f.ctx, 1, 1, map[string]*string{"cleanup.policy": new("compact")}, f.out)
	require.NoError(t, err)
	p := f.process()
	p.claim("c")
	err = p.call(commitOf("c", 0, "c", "has no key", false))
	require.ErrorIs(t, err, commit.ErrRefused)
	require.ErrorContains(t, err, "only records with a key")
	p.claim("d")
	p.requireValue(laneKey, "")
}

func TestRecordsAreHeldToTheTopicsLimits(t *testing.T) {
	f := newFixture(t)
	const limit = 2_000_000
	_, err := f.admin.CreateTopic(f.ctx, 1, 1, map[string]*string{"max.message.bytes": new("2000000")}, f.out)
	require.NoError(t, err)
	p := f.process()
	p.claim("c")
	largest := commit.Record{Time: 1000}
	largest.Value = []byte(strings.Repeat("x", limit-largest.Size()))
	over := commit.Record{Key: []byte("k"), Value: largest.Value}

	call := commitOf("c", 0, "c", "0", false)
	call.Records = commit.AppendRecord(nil, &over)
	require.Equal(t, &commit.TooLargeError{Limit: limit}, commit.ParseError(p.call(call)))

	p.claim("c")
	tomorrow := commit.Record{Time: time.Now().Add(24 * time.Hour).UnixMilli(), Value: []byte("from a wrong clock")}
	call.Records = commit.AppendRecord(commit.AppendRecord(nil, &largest), &tomorrow)
	require.NoError(t, p.call(call))
	records, _ := f.output(string(tomorrow.Value))
	require.Len(t, records, 2)
	require.Contains(t, p.log.String(), "older than the topic's retention.ms")
	require.EqualValues(t, 1000, records[0].Timestamp.UnixMilli())
	require.WithinDuration(t, time.Now(), records[1].Timestamp, time.Minute)
}

func TestCommitsUseThePubSubsCompression(t *testing.T) {
	t.Parallel()
	for name, codec := range map[string]kgo.CompressionCodecType{"gzip": kgo.CodecGzip, "snappy": kgo.CodecSnappy, "lz4": kgo.CodecLz4, "zstd": kgo.CodecZstd} {
		t.Run(name, func(t *testing.T) {
			p := newFixture(t).processWith(map[string]string{"compression": name})
			p.claim("c")
			value := strings.Repeat("compressible", 100)
			require.NoError(t, p.call(commitOf("c", 0, "c", value, false)))
			records, _ := p.output(value)
			require.EqualValues(t, codec, records[0].Attrs.CompressionType())
			p.requireValue(laneKey, value)
		})
	}
}

func TestRecordsArriveAsTheyWereGiven(t *testing.T) {
	f := newFixture(t)
	p := f.process()
	p.claim("c")
	random, now := rand.New(rand.NewPCG(1, 1)), time.Now().UnixMilli()
	some := func(most int) []byte {
		return [][]byte{nil, {}, bytes.Repeat([]byte{byte(random.Uint32())}, 1+random.IntN(most))}[random.IntN(3)]
	}
	var want []commit.Record
	call := commitOf("c", 0, "c", "0", false)
	call.Records = nil
	for len(call.Records) < 5<<20 { // several batches for the one partition
		r := commit.Record{Time: now - random.Int64N(1e8), Key: some(200), Value: some(20_000)}
		for range random.IntN(3) {
			r.Headers = append(r.Headers, commit.Header{Key: bytes.Repeat([]byte("h"), random.IntN(100)), Value: some(100)})
		}
		want, call.Records = append(want, r), commit.AppendRecord(call.Records, &r)
	}
	require.NoError(t, p.call(call))
	require.NoError(t, p.call(commitOf("c", 1, "0", "end", false)))

	records, _ := f.output("end")
	require.Len(t, records, len(want)+1)
	for i, r := range records[:len(want)] {
		got := commit.Record{Time: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			got.Headers = append(got.Headers, commit.Header{Key: []byte(h.Key), Value: h.Value})
		}
		require.Equal(t, want[i], got)
	}
}

// The conformance tests hold ordinary publishes to Java's partitions.
func TestACommitPlacesKeysAsAPublishDoes(t *testing.T) {
	f := newFixture(t)
	_, err := f.admin.CreateTopic(f.ctx, 12, 1, nil, f.out)
	require.NoError(t, err)
	p := f.process()
	p.claim("c")
	const keys = 100
	call, bulk := commitOf("c", 0, "c", "0", false), pubsub.BulkPublishRequest{Topic: f.out}
	call.Records = nil
	for n := range keys {
		key := fmt.Sprint("key-", n)
		call.Records = commit.AppendRecord(call.Records, &commit.Record{Partition: commit.ByKey, Time: time.Now().UnixMilli(), Key: []byte(key)})
		bulk.Entries = append(bulk.Entries, pubsub.BulkMessageEntry{EntryId: key, Event: []byte("x"), Metadata: map[string]string{"partitionKey": key}})
	}
	require.NoError(t, p.call(call))
	_, err = p.pubsub.BulkPublish(f.ctx, &bulk)
	require.NoError(t, err)

	consumer, places := f.client(kgo.ConsumeTopics(f.out)), map[string]bool{}
	for count := 0; count < 2*keys; {
		fetches := consumer.PollFetches(f.ctx)
		require.NoError(t, fetches.Err())
		for r := range fetches.RecordsAll() {
			places[fmt.Sprint(string(r.Key), " in ", r.Partition)] = true
			count++
		}
	}
	require.Len(t, places, keys)
}

func TestTopicsThatCannotBeOpened(t *testing.T) {
	f := newFixture(t)
	otherCluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	require.NoError(t, err)
	t.Cleanup(otherCluster.Close)
	apart := f.processWith(map[string]string{"brokers": otherCluster.ListenAddrs()[0]})
	require.NoError(t, apart.call(commit.Call{Kind: commit.KindClaim, Claim: "a"}))
	require.ErrorContains(t, apart.open("a"), "no transaction covers both")

	p := f.process()
	require.NoError(t, p.call(commit.Call{Kind: commit.KindClaim, Claim: "c"}))
	require.ErrorContains(t, p.call(commitOf("c", 0, "c", "0", false)), "has not opened")
	require.ErrorContains(t, p.call(commit.Call{Kind: commit.KindOpen, Claim: "c", Topic: &commit.Topic{}}), "does not exist; create it")
	require.ErrorContains(t, p.call(commit.Call{Kind: commit.KindOpen, Claim: "c", Topic: &commit.Topic{Create: true, ReplicationFactor: 9}}), "number of brokers")
	f.out = f.state
	require.ErrorContains(t, p.open("c"), "belongs to the state store")
}
