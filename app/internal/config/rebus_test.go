package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func fromQueue(source, function string) files {
	return withKafka(strings.Replace(functionPipeline(function), "rabbitmq:\n      streams: [orders]", "kafka: {component: kafka, "+source+"}", 1))
}

func TestEitherSettingMakesARebusEndpoint(t *testing.T) {
	const subscribe = `subscribe: ["Shop.Placed, Shop.Contracts"]`
	for _, text := range []files{fromQueue("topics: [billing], format: rebus", subscribe), fromQueue("topics: [billing]", "format: rebus, batch: 2, "+subscribe)} {
		p := resolve(t, text, nil)
		require.True(t, p.ReadsRebus())
		require.Equal(t, []string{"billing", "---Topic---.Shop.Placed_Shop.Contracts"}, p.Source.Kafka.Topics)
		output := p.Sink.Function.Output
		require.Equal(t, []string{"cloudevents", "rebus", "kafka", "billing"}, []string{p.Sink.Function.Format, output.Format, output.Component, output.ReplyTo})
		require.Equal(t, &DeadLetter{Component: "kafka", Topic: "error"}, p.DeadLetter)
	}
	require.Equal(t, "b", resolve(t, fromQueue("topics: [---Topic---.a, b]", "format: rebus"), nil).Sink.Function.Output.ReplyTo)
	require.Nil(t, resolve(t, fromQueue("topics: [error]", "format: rebus"), nil).DeadLetter)
}

func TestRebusTopicNames(t *testing.T) {
	const generic = "Shop.Box`1[[Shop.Item, Shop]], Shop"
	for settings, want := range map[string][2]string{
		"":                     {"Shop.Order_Placed_Shop", "Shop.Box_1_Shop.Item_Shop_Shop"},
		"topicNames: fullName": {"Shop.Order_Placed", "Shop.Box_1_Shop.Item_Shop_"},
		"topicNames: fullName, eventTopics: {'Shop.Order+Placed, Shop': placed}": {"placed", "Shop.Box_1_Shop.Item_Shop_"},
	} {
		output := resolve(t, fromQueue("topics: [a]", "format: rebus, output: {"+settings+"}"), nil).Sink.Function.Output
		require.Equal(t, "---Topic---."+want[0], output.TopicOf("Shop.Order+Placed, Shop"))
		require.Equal(t, "---Topic---."+want[1], output.TopicOf(generic))
	}
}

func TestRebusAndBusMistakes(t *testing.T) {
	withSink := func(sink string) string { return edit("pubsub: {component: kafka, topic: orders}", sink) }
	withBus := func(sink string) string {
		return strings.Replace(withSink(sink), "rabbitmq:\n      streams: [orders]", "http: {}", 1)
	}
	for text, want := range map[string]string{
		functionPipeline("output: {component: kafka, gzip: true}"):         "output.gzip: is a setting of format: rebus",
		withSink("pubsub: {component: kafka, topic: a, gzip: true}"):       "pubsub.gzip: is a setting of format: rebus",
		withSink("bus: {component: kafka}"):                                "sink.bus: takes its messages from HTTP senders",
		withBus("bus: {}"):                                                 "sink.bus.component: is missing",
		withBus("bus: {component: kafka, eventTopics: {a: b c}}"):          "eventTopics.a: is not valid",
		withBus("bus: {component: kafka}\n  deadLetter: {topic: refused}"): "deadLetter: does not go with sink.bus",
	} {
		got := mistakesIn(t, withKafka(text), vault{})
		require.Len(t, got, 1, want)
		require.Contains(t, got[0], want)
	}
	_, err := resolve(t, withKafka(withBus("bus: {component: kafka}")), nil).Plan(func(name string) string {
		return map[string]string{"kafka": "pubsub.kafka", "offsets": "state.redis"}[name]
	})
	require.ErrorContains(t, err, "in one transaction")
}
