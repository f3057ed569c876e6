package kafkatxn_test

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dapr/components-contrib/state"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"sluice/components/commit"
)

func isMismatch(err error) bool { return errors.As(err, new(*state.ETagError)) }

func TestProcessesSeeEachOthersWrites(t *testing.T) {
	f := newFixture(t)
	a, b := f.process(), f.process()
	require.NoError(t, a.set("k", "a1", nil))
	_, first := b.get("k")
	require.NoError(t, b.set("k", "b1", first))
	require.True(t, isMismatch(a.set("k", "stale", first)), "a does not know that it was fenced")
	a.requireValue("k", "b1")
	require.NoError(t, a.set("k", "", nil))
	value, etag := b.get("k")
	require.Empty(t, value)
	require.NotNil(t, etag, "an empty value is not a deletion")
	require.NoError(t, b.store.Delete(f.ctx, &state.DeleteRequest{Key: "k", ETag: etag}))
	_, etag = f.process().get("k")
	require.Nil(t, etag)
}

func TestRivalsLoseNoUpdate(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.process().set("list", " ", nil))
	var rivals errgroup.Group
	var acknowledged, doubtful [3][]string
	for rival := range acknowledged {
		p := f.process()
		rivals.Go(func() error {
			for attempt := 0; len(acknowledged[rival]) < 10; attempt++ {
				list, etag := p.get("list")
				item := strconv.Itoa(rival) + "-" + strconv.Itoa(attempt)
				switch err := p.set("list", list+" "+item, etag); {
				case err == nil:
					acknowledged[rival] = append(acknowledged[rival], item)
				case errors.Is(err, kerr.UnknownServerError): // Kafka 4.4's answer to an EndTxn while a rival is taking the id
					doubtful[rival] = append(doubtful[rival], item)
				case !isMismatch(err):
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, rivals.Wait())
	list, _ := f.process().get("list")
	sure := slices.DeleteFunc(strings.Fields(list), func(item string) bool { return slices.Contains(slices.Concat(doubtful[:]...), item) })
	require.ElementsMatch(t, slices.Concat(acknowledged[:]...), sure)
}

func TestATransactionIsAllOrNothingInOneScope(t *testing.T) {
	p := newFixture(t).process()
	multi := func(operations ...state.TransactionalStateOperation) error {
		return p.store.Multi(p.ctx, &state.TransactionalStateRequest{Operations: operations})
	}
	require.NoError(t, multi(state.SetRequest{Key: "app||{u1}a", Value: 1}, state.SetRequest{Key: "app||b{u1}", Value: 2}))
	require.True(t, isMismatch(multi(state.SetRequest{Key: "app||{u1}a", Value: 3}, state.DeleteRequest{Key: "app||b{u1}", ETag: new("old")})))
	p.requireValue("app||{u1}a", "1")
	p.requireValue("app||b{u1}", "2")
	require.NoError(t, multi(state.SetRequest{Key: "app||{}a"}, state.SetRequest{Key: "app||{b"}, state.SetRequest{Key: "app||c"}))
	for _, other := range []string{"app||{u2}a", "app||a", "other||{u1}a"} {
		require.ErrorContains(t, multi(state.SetRequest{Key: "app||{u1}a"}, state.SetRequest{Key: other}), "different scopes")
	}
}

func TestWhatTheStoreCannotKeepIsRefused(t *testing.T) {
	p := newFixture(t).process()
	longestKey, largestValue := strings.Repeat("k", 8192), strings.Repeat("v", 1_000_000)
	require.NoError(t, p.set(longestKey, largestValue, nil))
	p.requireValue(longestKey, largestValue)
	require.ErrorContains(t, p.set("k", largestValue+"v", nil), "over the limit of 1000000")
	require.ErrorContains(t, p.set(longestKey+"k", "v", nil), "over the limit of 8192")
	require.ErrorContains(t, p.set("||||partitions", "v", nil), "may not")
}

func TestAnExpiredKeyIsAbsentAndThenDeleted(t *testing.T) {
	f := newFixture(t)
	p := f.process()
	require.NoError(t, p.store.Set(f.ctx, &state.SetRequest{Key: "k", Value: "v", Metadata: map[string]string{"ttlInSeconds": "2"}}))
	_, etag := p.get("k")
	require.NotNil(t, etag)
	require.Eventually(t, func() bool { _, etag := p.get("k"); return etag == nil }, 10*time.Second, 100*time.Millisecond)
	require.True(t, isMismatch(p.set("k", "w", etag)))

	require.NoError(t, f.process().set("other", "last", nil))
	f.out = f.state
	require.NoError(t, f.process().set("other", "end", nil))
	records, _ := f.output("end")
	require.True(t, slices.ContainsFunc(records, func(r *kgo.Record) bool { return string(r.Key) == "k" && r.Value == nil }))
}

func TestAnOpenTransactionHidesOnlyItsOwnScope(t *testing.T) {
	f := newFixture(t)
	p := f.process()
	require.NoError(t, p.set("{dead}k", "committed", nil))
	dead := f.client(kgo.TransactionalID("sluice."+f.state+":{dead}"), kgo.TransactionTimeout(5*time.Minute))
	require.NoError(t, dead.BeginTransaction())
	require.NoError(t, dead.ProduceSync(f.ctx, storedRecord(f.state, "{dead}k", "uncommitted", "1")).FirstErr())

	require.NoError(t, p.set("{live}k", "visible", nil))
	f.process().requireValue("{live}k", "visible")

	require.NoError(t, f.process().set("{dead}other", "takes the scope", nil))
	p.requireValue("{dead}k", "committed")
}

// storedRecord is the stored form, written out so that a change to it fails a test.
func storedRecord(topic, key, value, version string) *kgo.Record {
	return &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(value), Headers: []kgo.RecordHeader{
		{Key: "version", Value: []byte(version)}, {Key: "etag", Value: []byte("stored-etag")},
	}}
}

func TestFormatVersion1IsRead(t *testing.T) {
	f := newFixture(t)
	f.createStateTopic(4, "compact")
	producer := f.client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	position := storedRecord(f.state, "sluice||{orders/orders}position", "kept", "1")
	position.Partition = 1 // CRC-32 of the scope, modulo 4
	for partition := range int32(4) {
		layout := storedRecord(f.state, "||||partitions", "4", "1")
		layout.Partition = partition
		require.NoError(t, producer.ProduceSync(f.ctx, layout).FirstErr())
	}
	require.NoError(t, producer.ProduceSync(f.ctx, position).FirstErr())
	value, etag := f.process().get(string(position.Key))
	require.Equal(t, "kept", value)
	require.Equal(t, "stored-etag", *etag)
}

func (f *fixture) createStateTopic(partitions int32, policy string) {
	require.EventuallyWithT(f.t, func(t *assert.CollectT) {
		_, err := f.admin.CreateTopic(f.ctx, partitions, 1, map[string]*string{"cleanup.policy": &policy}, f.state)
		require.NoError(t, err)
	}, 20*time.Second, 50*time.Millisecond)
}

func (f *fixture) deleteTopic(name string) {
	_, err := f.admin.DeleteTopic(f.ctx, name)
	require.NoError(f.t, err)
}

func (f *fixture) setPolicy(policy string) {
	_, err := f.admin.AlterTopicConfigs(f.ctx, []kadm.AlterConfig{{Name: "cleanup.policy", Value: &policy}}, f.state)
	require.NoError(f.t, err)
}

func TestDamageNeverLooksLikeAFirstStart(t *testing.T) {
	t.Parallel()
	produce := func(f *fixture, r *kgo.Record) { require.NoError(f.t, f.client().ProduceSync(f.ctx, r).FirstErr()) }
	for want, damage := range map[string]func(*fixture){
		"it was deleted": func(f *fixture) { f.deleteTopic(f.state) },
		"lacks its first record": func(f *fixture) {
			f.deleteTopic(f.state)
			f.createStateTopic(1, "compact")
		},
		"partition": func(f *fixture) {
			_, err := f.admin.CreatePartitions(f.ctx, 3, f.state)
			require.NoError(f.t, err)
		},
		"oldest records of partition 0 were deleted": func(f *fixture) {
			f.setPolicy("delete")
			require.EventuallyWithT(f.t, func(t *assert.CollectT) {
				deleted, err := f.admin.DeleteRecords(f.ctx, kadm.Offsets{f.state: {0: {Topic: f.state, At: -1}}})
				require.NoError(t, errors.Join(err, deleted.Error()))
			}, 20*time.Second, 50*time.Millisecond)
			f.setPolicy("compact")
		},
		"set it to compact alone":  func(f *fixture) { f.setPolicy("compact,delete") },
		"did not write the record": func(f *fixture) { produce(f, &kgo.Record{Topic: f.state, Key: []byte("k"), Value: []byte("x")}) },
		"upgrade sluice":           func(f *fixture) { produce(f, storedRecord(f.state, "k", "x", "2")) },
	} {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t)
			require.NoError(t, f.process().set("k", "v", nil))
			damage(f)
			// The broker applies a change a moment after it has answered.
			require.EventuallyWithT(t, func(c *assert.CollectT) {
				got, err := f.process().store.Get(f.ctx, &state.GetRequest{Key: "k"})
				if err == nil {
					assert.Equal(t, "v", string(got.Data))
				}
				require.ErrorIs(c, err, commit.ErrRefused)
				require.ErrorContains(c, err, want)
			}, 20*time.Second, 200*time.Millisecond)
		})
	}
}

func TestARunningStoreNoticesARecreatedTopicAndCanStartAfresh(t *testing.T) {
	f := newFixture(t)
	p := f.process()
	require.NoError(t, p.set("k", "v", nil))
	f.deleteTopic(f.state)
	f.createStateTopic(1, "compact")
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		require.ErrorContains(t, p.set("k", "w", nil), "is damaged")
	}, 30*time.Second, 100*time.Millisecond)

	f.deleteTopic(f.state)
	f.deleteTopic(f.state + ".guard")
	require.EventuallyWithT(t, func(t *assert.CollectT) { require.NoError(t, p.set("k", "fresh", nil)) }, 30*time.Second, 100*time.Millisecond)
	f.process().requireValue("k", "fresh")
}
