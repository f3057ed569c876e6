package transforms

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/harness"
	"sluice/test/replica"
	"sluice/test/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

func TestExample(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	name := w.Name
	w.Write(w.Example("transforms/*.yaml", "shop.orders", name, "orders-by-region", name))
	w.Kafka.Create(name, 1)
	run := func(lines ...string) {
		for _, line := range lines {
			key, value, _ := strings.Cut(line, "|")
			r := &kgo.Record{Key: []byte(key)}
			if value != "" {
				r.Value = []byte(value)
			}
			w.Kafka.Produce(name, r)
		}
		w.RunToEnd(replica.Embedded, 0)
	}

	// The last order is filtered out, so the run ends only if the position passes it.
	orders := strings.Split(strings.TrimSpace(w.Example("transforms/orders.txt")), "\n")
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
	got := map[string][]string{}
	for topic, lines := range want {
		for _, r := range w.Kafka.Read(topic, len(lines)) {
			assert.Equal(t, len(r.Value) == 0, r.Value == nil, "a tombstone is null, not empty")
			if r.Topic != name+".errors" {
				assert.Empty(t, r.Headers)
			}
			got[r.Topic] = append(got[r.Topic], string(r.Key)+"|"+string(r.Value))
		}
	}
	assert.Equal(t, want, got)
}
