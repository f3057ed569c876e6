package kafkatxn_test

import (
	"bytes"
	"context"
	"log/slog"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/dapr/components-contrib/metadata"
	"github.com/dapr/components-contrib/pubsub"
	"github.com/dapr/components-contrib/state"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/components/commit"
	"sluice/components/kafkatxn"
	"sluice/test/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

// fixture is a state topic and an output topic on the real broker.
type fixture struct {
	t                   *testing.T
	ctx                 context.Context
	brokers, state, out string
	admin               *kadm.Client
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{t: t, brokers: stack.SharedKafka(t).Brokers(), state: stack.Name(t), out: stack.Name(t)}
	var cancel func()
	f.ctx, cancel = context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	f.admin = kadm.NewClient(f.client())
	return f
}

func (f *fixture) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(f.brokers, ",")...))...)
	require.NoError(f.t, err)
	f.t.Cleanup(client.Close)
	return client
}

// process is the two components as one process has them.
type process struct {
	*fixture
	store  *kafkatxn.Store
	pubsub *kafkatxn.PubSub
	log    *bytes.Buffer
}

func (f *fixture) process() *process { return f.processWith(nil) }

func (f *fixture) processWith(pubsubSettings map[string]string) *process {
	log := new(bytes.Buffer)
	host := kafkatxn.NewHost(slog.New(slog.NewTextHandler(log, nil)))
	p := &process{f, kafkatxn.NewStore(host), kafkatxn.NewPubSub(host), log}
	settings := func(extra map[string]string) metadata.Base {
		values := map[string]string{"brokers": f.brokers, "authType": "none"}
		maps.Copy(values, extra)
		return metadata.Base{Properties: values}
	}
	require.NoError(f.t, p.store.Init(f.ctx, state.Metadata{Base: settings(map[string]string{"topic": f.state, "partitions": "1"})}))
	require.NoError(f.t, p.pubsub.Init(f.ctx, pubsub.Metadata{Base: settings(pubsubSettings)}))
	f.t.Cleanup(func() {
		require.NoError(f.t, p.store.Close())
		require.NoError(f.t, p.pubsub.Close())
	})
	return p
}

func (p *process) set(key, value string, etag *string) error {
	return p.store.Set(p.ctx, &state.SetRequest{Key: key, Value: []byte(value), ETag: etag})
}

func (p *process) get(key string) (value string, etag *string) {
	got, err := p.store.Get(p.ctx, &state.GetRequest{Key: key})
	require.NoError(p.t, err)
	return string(got.Data), got.ETag
}

func (p *process) requireValue(key, want string) {
	p.t.Helper()
	value, _ := p.get(key)
	require.Equal(p.t, want, value)
}

const laneKey = "app||{lane}position"

// call sends a claim to the store and the other kinds to the pubsub.
func (p *process) call(call commit.Call) error {
	packed, err := call.Pack()
	require.NoError(p.t, err)
	marked := map[string]string{commit.MetadataKey: commit.EncodingPlain}
	if call.Kind == commit.KindClaim {
		return p.store.Set(p.ctx, &state.SetRequest{Key: laneKey, Value: packed, Metadata: marked})
	}
	return p.pubsub.Publish(p.ctx, &pubsub.PublishRequest{Topic: p.out, Data: packed, Metadata: marked})
}

func (p *process) open(claim string) error {
	return p.call(commit.Call{Kind: commit.KindOpen, Claim: claim, Topic: &commit.Topic{Create: true, Partitions: 1}})
}

func (p *process) claim(id string) {
	require.NoError(p.t, p.call(commit.Call{Kind: commit.KindClaim, Claim: id}))
	require.NoError(p.t, p.open(id))
}

// commitOf publishes value and makes it the key's value and ETag too.
func commitOf(claim string, number int, expect, value string, more bool) commit.Call {
	return commit.Call{
		Kind: commit.KindCommit, Claim: claim, Number: number, Expect: expect, ETag: value, Value: []byte(value), More: more,
		Records: commit.AppendRecord(nil, &commit.Record{Time: time.Now().UnixMilli(), Value: []byte(value)}),
	}
}

// output reads the committed records up to the one with the value last.
func (f *fixture) output(last string) (records []*kgo.Record, values []string) {
	consumer := f.client(kgo.ConsumeTopics(f.out), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(50*time.Millisecond))
	for len(values) == 0 || values[len(values)-1] != last {
		fetches := consumer.PollFetches(f.ctx)
		require.NoError(f.t, fetches.Err(), "read so far: %v", values)
		for r := range fetches.RecordsAll() {
			records, values = append(records, r), append(values, string(r.Value))
		}
	}
	return records, values
}

func (f *fixture) requireOutput(want ...string) {
	f.t.Helper()
	_, values := f.output(want[len(want)-1])
	require.Equal(f.t, want, values)
}
