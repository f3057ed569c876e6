package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func functionPipeline(function string) string {
	return edit("pubsub: {component: kafka, topic: orders}", "function: {"+function+"}")
}

func TestFunctionMistakes(t *testing.T) {
	const output = "output: {component: kafka}, "
	for function, want := range map[string]string{
		"url: 'ftp://ann:hunter2@host'":                                     "url: not an http or https URL",
		"url: 'http://a', appId: b, method: c":                              "appId: given together with url",
		"appId: b":                                                          "method: is missing",
		"url: 'http://a', method: PUT":                                      "method: is the path of a Dapr app",
		"appId: b, method: ../../shutdown":                                  "method: not a plain path",
		"routes: [{types: [a]}]":                                            "routes[0].url: is missing",
		"routes: [{types: [a, a], url: 'http://a'}]":                        "routes[0].types[1]: already has a function",
		"routes: [{types: ['*.placed'], url: 'http://a'}]":                  "routes[0].types[0]: has '*' before its end",
		"headers: {Content-Type: hunter2}":                                  "headers.Content-Type: is no header name",
		"format: cloudevents-binary, batch: 2":                              "format: a batch",
		"subscribe: [a]":                                                    "subscribe[0]: needs source.kafka",
		"output: {topic: a}":                                                "output.component: is missing",
		"output: {component: kafka, routes: {a: b c}}":                      "output.routes.a: is not valid",
		"saga: {correlate: {a: key}, startedBy: [a]}":                       "output: is missing",
		output + "saga: {correlate: {a: $.id}, startedBy: [a]}":             "saga.correlate.a: names no place",
		output + "saga: {correlate: {a: key}, startedBy: [b]}":              "saga.startedBy[0]: is not in correlate",
		output + "order: none, saga: {correlate: {a: key}, startedBy: [a]}": "order: the messages of one saga",
	} {
		got := mistakesIn(t, withKafka(functionPipeline(function)), vault{})
		require.Len(t, got, 1, function)
		require.Contains(t, got[0], "spec.sink.function."+want)
		require.NotContains(t, got[0], "hunter2")
	}
}

func TestStateNeedsTransactions(t *testing.T) {
	p := resolve(t, withKafka(functionPipeline("redeliver: [1m], output: {component: kafka}, saga: {correlate: {a: key}, startedBy: [a]}")), nil)
	_, err := p.Plan(func(name string) string {
		return map[string]string{"kafka": "pubsub.kafka", "offsets": "state.redis"}[name]
	})
	require.Equal(t, 2, strings.Count(err.Error(), "stores state in one transaction"), err)
}

func TestAFunctionBorrowsFromItsKafkaSource(t *testing.T) {
	text := strings.Replace(functionPipeline(`subscribe: ["Shop.Placed, Shop"], output: {eventTopic: events.$type}`),
		"rabbitmq:\n      streams: [orders]", "kafka: {component: kafka, topics: [billing]}", 1)
	p := resolve(t, withKafka(text), nil)
	require.Equal(t, []string{"billing", "events.Shop.Placed_Shop"}, p.Source.Kafka.Topics)
	require.Equal(t, []string{"kafka", "billing"}, []string{p.Sink.Function.Output.Component, p.Sink.Function.Output.ReplyTo})
}
