package config

import (
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/components/kafkaconf"
)

func TestPlan(t *testing.T) {
	const txn, txnState, stock, redis = kafkaconf.PubSubType, kafkaconf.StateType, "pubsub.kafka", "state.redis"
	const dead = "  deadLetter: {component: dead, topic: bad}\n"
	const atLeastOnce, exactlyOnce = "  guarantee: at-least-once\n", "  guarantee: exactly-once\n"
	for _, c := range []struct {
		sink, state, dead, text string
		exactlyOnce             bool
		refusal                 string
	}{
		{txn, txnState, "", orders, true, ""},
		{txn, txnState, txn, orders + dead + exactlyOnce, true, ""},
		{txn, txnState, "", orders + atLeastOnce, true, ""},
		{txn, txnState, "", edit("topic: orders", "topic: a, partition: source, createTopic: {partitions: 2}"), true, ""},
		{txn, redis, "", orders, false, ":5: spec.state.component: a state.redis cannot join"},
		{txn, redis, "", orders + atLeastOnce, false, ""},
		{txn, txnState, stock, orders + dead, false, ":11: spec.deadLetter.component: a pubsub.kafka cannot join"},
		{txn, txnState, stock, orders + dead + atLeastOnce, false, ""},
		{stock, txnState, "", orders, false, ""},
		{stock, redis, "", edit("topic: orders", "topic: a, createTopic: false"), false, ""},
		{stock, txnState, "", orders + exactlyOnce, false, ":11: spec.guarantee: exactly-once is not possible while sink.pubsub.component is a pubsub.kafka"},
		{stock, redis, "", edit("topic: orders", "topic: a, createTopic: {partitions: 2}"), false, ":7: spec.sink.pubsub.createTopic"},
		{stock, redis, "", orders + "  deadLetter: {topic: b, createTopic: {replicationFactor: 2}}", false, ":11: spec.deadLetter.createTopic"},
		{stock, redis, "", edit("topic: orders", "topic: a, partition: source"), false, ":7: spec.sink.pubsub.partition"},
		{stock, redis, "", edit("topic: orders", "topic: a/b"), false, "not a Kafka topic name"},
		{stock, redis, "", orders + "  deadLetter: {topic: a/b}", false, ":11: spec.deadLetter.topic"},
		{"pubsub.mqtt3", redis, "", edit("topic: orders", "topic: a/b"), false, ""},
		{"", redis, "", orders, false, `:7: spec.sink.pubsub.component: "kafka" names no Component that is loaded`},
		{redis, redis, "", orders, false, "name a pubsub.* Component"},
	} {
		// With no Components in the folder, as on Kubernetes, Load leaves all this to Plan.
		p := resolve(t, files{"p.yaml": c.text}, nil)
		got, err := p.Plan(func(name string) string {
			return map[string]string{"kafka": c.sink, "offsets": c.state, "dead": c.dead}[name]
		})
		require.Equal(t, c.exactlyOnce, got, c)
		if c.refusal == "" {
			require.NoError(t, err, c)
		} else {
			require.ErrorContains(t, err, c.refusal, c)
		}
	}
}

func TestPlanOfAPipelineMadeInCode(t *testing.T) {
	p := &Pipeline{Sink: Sink{PubSub: &PubSub{Component: kafkaconf.PubSubType, Topic: "a"}}, State: State{"state.redis"}}
	_, err := p.Plan(func(name string) string { return name })
	require.ErrorContains(t, err, "spec.state.component: a state.redis cannot join")
}

func TestLoadPlansWhatItCan(t *testing.T) {
	stockState := component("kafka", kafkaconf.PubSubType) + "---\n" + component("offsets", "state.redis")
	requireMistakes(t, files{"c.yaml": stockState, "p.yaml": orders}, "p.yaml:5: spec.state.component: a state.redis cannot join")
	for _, c := range []struct{ components, pipeline, want string }{
		{kafkaComponents, orders, "exactly-once"},
		{stockState, orders + "  guarantee: at-least-once", "at-least-once"},
		{stockState, orders + "  guarantee: {envRef: UNSET}", "at-least-once"},
		{kafkaComponents, edit("kafka", "{envRef: UNSET}"), ""},
		{component("vault", "secretstores.local.env"), orders, ""},
	} {
		require.Equal(t, []Outline{{"orders", c.want}}, load(t, files{"c.yaml": c.components, "p.yaml": c.pipeline}).Outlines)
	}
}
