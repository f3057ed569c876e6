package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/components/kafkaconf"
)

// copying gives a folder in which twin is on the cluster of kafka, and far on another.
func copying(source, sink string, more ...string) files {
	far := strings.Replace(component("far", kafkaconf.PubSubType), "localhost", "far", 1)
	fs := withKafka("apiVersion: sluice/v1\nkind: Pipeline\nmetadata: {name: copy}\nspec:\n  state: {component: offsets}\n" +
		"  source: {kafka: {" + source + "}}\n  sink: {pubsub: {component: kafka, " + sink + "}}\n  " + strings.Join(more, "\n  ") + "\n")
	fs["more.yaml"] = component("twin", kafkaconf.PubSubType) + "---\n" + far + "---\n" + component("redis", "pubsub.redis")
	return fs
}

func TestACopyKeepsPartitionsUnlessKeysChange(t *testing.T) {
	for _, c := range []struct {
		sink, more, format, partition string
		mirrors                       bool
	}{
		{"topic: $source", "", "raw", "source", true},
		{"topic: merged", "", "raw", "source", false},
		{"topic: $source, format: cloudevents", "", "cloudevents", "source", false},
		{"topic: $source, partition: key", "", "raw", "key", true},
		{"topic: $source, createTopic: {partitions: 2}", "", "raw", "key", true},
		{"topic: $source, keyFormat: json", "", "raw", "key", false},
		{"topic: $source", "transforms: [{select: [id], of: key}]", "raw", "key", false},
	} {
		sink := resolve(t, copying("component: far, topics: [a, b]", c.sink, c.more), vault{}).Sink.PubSub
		require.Equal(t, []any{c.format, c.partition, c.mirrors}, []any{sink.Format, sink.Partition, sink.Mirrors}, c)
	}
}

func TestMistakesInReadingKafka(t *testing.T) {
	const source, sink, feeds = "p.yaml:6: spec.source.kafka.", "p.yaml:7: spec.sink.pubsub.topic: ", "is among the topics that the source reads"
	for _, c := range []struct{ source, sink, more, want string }{
		{"component: far", "topic: b", "", source + "topics: there is nothing to read"},
		{"component: far, topics: [a], pattern: a", "topic: b", "", source + "pattern: given together with topics"},
		{"component: far, pattern: '*'", "topic: b", "", source + "pattern: not a regular expression"},
		{"component: far, topics: ['a,b']", "topic: b", "", source + `topics[0]: "a,b" is not valid`},
		{"component: far, topics: [a, a]", "topic: b", "", source + "topics[1]: is listed twice"},
		{"component: far, topics: [a], start: {offsets: {b-0: 1}}", "topic: b", "", source + "start.offsets.b-0: is no partition"},
		{"component: far, topics: [a], start: {offsets: {a-0: -1}}", "topic: b", "", source + "start.offsets.a-0: out of range"},
		{"component: redis, topics: [a]", "topic: b", "", source + `component: "redis" is a pubsub.redis`},
		{"component: twin, topics: [state]", "topic: b", "", source + "topics[0]: belongs to a state store"},
		{"component: far, topics: [a]", "topic: state.guard", "", sink + "belongs to a state store"},
		{"component: kafka, topics: [a]", "topic: a", "", sink + feeds},
		{"component: twin, pattern: '[ab]+'", "topic: $source", "", sink + feeds},
		{"component: kafka, pattern: a.*", "topic: $source.copy", "", sink + feeds},
		{"component: kafka, pattern: a.*", "topic: b.$source", "deadLetter: {topic: a.errors}", "p.yaml:8: spec.deadLetter.topic: " + feeds},
	} {
		requireMistakes(t, copying(c.source, c.sink, c.more), c.want)
	}
	twice := copying("component: far, topics: [a], group: g", "topic: b")
	twice["q.yaml"] = strings.Replace(twice["p.yaml"], "name: copy", "name: other", 1)
	requireMistakes(t, twice, "q.yaml:6: spec.source.kafka.group: is also that of pipeline copy")
	requireMistakes(t, withKafka(edit("[orders]", "[a, b]", "topic: orders", "topic: orders, event: {source: /shop}")),
		"p.yaml:7: spec.sink.pubsub.event.source: is the same for several streams")
}

func TestAPatternMatchesWholeNamesAndNoInternalTopic(t *testing.T) {
	matches := (&Kafka{Pattern: "a|.*s"}).Matcher()
	for topic, want := range map[string]bool{"a": true, "ab": false, "orders": true, "__consumer_offsets": false, "_schemas": false} {
		require.Equal(t, want, matches(topic), topic)
	}
}
