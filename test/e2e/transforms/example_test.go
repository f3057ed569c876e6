package transforms

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/replica"
	"sluice/test/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

func TestExample(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	brokers, name := stack.SharedKafka(t).Brokers(), stack.Name(t)
	local := strings.NewReplacer("localhost:9092", brokers, "shop.orders", name, "orders-by-region", name, "sluice-state", name+"-state")
	read := func(file string) string {
		text, err := os.ReadFile("../../../examples/transforms/" + file)
		require.NoError(t, err)
		return local.Replace(string(text))
	}
	resources, err := replica.WriteResources(t.TempDir(), read("components.yaml")+"---\n"+read("pipeline.yaml"))
	require.NoError(t, err)

	client, err := kgo.NewClient(kgo.SeedBrokers(brokers), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.MetadataMinAge(50*time.Millisecond))
	require.NoError(t, err)
	defer client.Close()
	_, err = kadm.NewClient(client).CreateTopic(ctx, 1, 1, nil, name)
	require.NoError(t, err)
	run := func(lines ...string) {
		for _, line := range lines {
			key, value, _ := strings.Cut(line, "|")
			r := &kgo.Record{Topic: name, Key: []byte(key)}
			if value != "" {
				r.Value = []byte(value)
			}
			require.NoError(t, client.ProduceSync(ctx, r).FirstErr())
		}
		r, err := replica.Start(ctx, replica.Options{Mode: replica.Embedded, Resources: resources, Args: []string{"--until-end"}})
		require.NoError(t, err)
		defer r.Stop()
		code, err := r.App.Wait(ctx)
		require.NoError(t, err)
		require.Zero(t, code, r.Logs())
	}

	// The last order is filtered out, so the run ends only if the position passes it.
	orders := strings.Split(strings.TrimSpace(read("orders.txt")), "\n")
	run(orders...)
	// A second run adds a record behind all others in each topic, which shows that none came twice.
	ends := []string{`{"region":"eu"}|`, `{"region":"us"}|`, `{"region":"no such topic"}|`}
	run(ends...)

	want := map[string][]string{
		name + ".eu": {
			`{"region":"eu","id":1}|{"buyer":{"name":"Ada","card":"****"},"total":19.90,"placed":"2022-02-09T20:40:00Z","primaryKey":"eu_1"}`,
			`{"region":"eu","id":1}|`, ends[0],
		},
		name + ".us": {
			`{"region":"us","id":9007199254740993}|{"buyer":{"name":"Bo","card":"****"},"total":5,"placed":"2022-02-10T20:40:00Z","primaryKey":"us_9007199254740993"}`,
			ends[1],
		},
		name + ".errors": {orders[2], ends[2]},
	}
	client.AddConsumeTopics(name+".eu", name+".us", name+".errors")
	got := map[string][]string{}
	for count := 0; count < 7; {
		fetches := client.PollFetches(ctx)
		require.NoError(t, fetches.Err(), got)
		for r := range fetches.RecordsAll() {
			assert.Equal(t, len(r.Value) == 0, r.Value == nil, "a tombstone is null, not empty")
			if r.Topic != name+".errors" {
				assert.Empty(t, r.Headers)
			}
			got[r.Topic] = append(got[r.Topic], string(r.Key)+"|"+string(r.Value))
			count++
		}
	}
	assert.Equal(t, want, got)
}
