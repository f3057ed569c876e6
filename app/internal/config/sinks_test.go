package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func withSink(sink string) files {
	return withKafka(edit("pubsub: {component: kafka, topic: orders}", sink))
}

func TestMongoDBDefaults(t *testing.T) {
	keyed := resolve(t, withSink("mongodb: {uri: 'mongodb://db', database: shop, keys: [id], collections: {a.b: c}}"), vault{}).Sink.MongoDB
	require.Equal(t, []string{"delete", "merge", "orders", "c"}, []string{keyed.OnTombstone, keyed.Write, keyed.CollectionFor("orders"), keyed.CollectionFor("a.b")})
	require.Equal(t, "skip", resolve(t, withSink("mongodb: {uri: 'mongodb://db', database: shop}"), vault{}).Sink.MongoDB.OnTombstone)
}

func TestMistakesInSinks(t *testing.T) {
	const mongo = "mongodb: {uri: 'mongodb://db', database: shop, "
	for sink, want := range map[string]string{
		"mongodb: {uri: 'mongodb://me:hunter2@db/?W=0&j=false', database: shop}": "mongodb.uri: with w=0",
		"mongodb: {uri: 'me:hunter2@db', database: shop}":                        "mongodb.uri: not a connection string",
		"mongodb: {uri: 'mongodb://db', database: a.b}":                          "mongodb.database: ",
		mongo + "collection: $topic}":                                            "mongodb.collection: ",
		mongo + "keys: [a.b]}":                                                   "mongodb.keys[0]: MongoDB reads",
		mongo + "keys: []}":                                                      "mongodb.keys: is empty",
		mongo + "write: replace}":                                                "mongodb.write: needs keys",
		mongo + "onTombstone: delete}":                                           "mongodb.onTombstone: delete needs keys",
		mongo + "password: hunter2}":                                             "mongodb.username: is missing",
		"rabbitmq: {}":                                                           "rabbitmq.stream: is missing",
		"rabbitmq: {stream: a, superStream: b}":                                  "rabbitmq.superStream: given together",
		"rabbitmq: {stream: $source}":                                            "rabbitmq.stream: the pipeline reads this stream too",
		"rabbitmq: {host: 127.0.0.1, superStream: orders}":                       "rabbitmq.superStream: the pipeline reads this stream too",
	} {
		requireMistakes(t, withSink(sink), "p.yaml:7: spec.sink."+want)
	}
	for _, sink := range []string{"rabbitmq: {stream: orders, vhost: new}", "rabbitmq: {stream: orders, port: 5553}", "rabbitmq: {stream: $source-copy}"} {
		require.Equal(t, ExactlyOnce, resolve(t, withSink(sink), vault{}).GuaranteeIf(true))
	}
}

func TestAKeyThatNoRecordCanHave(t *testing.T) {
	with := func(transforms string) files {
		return withSink("mongodb: {uri: 'mongodb://db', database: shop, keys: [myKey]}\n  transforms: " + transforms)
	}
	const mistake = "p.yaml:7: spec.sink.mongodb.keys[0]: no record has this field, because transforms[0] "
	requireMistakes(t, with("[{select: [mykey, total]}, {remove: [card]}]"), mistake+`does not select it; the nearest that it does is "mykey"`)
	requireMistakes(t, with("[{remove: [myKey]}]"), mistake+"removes it")
	for _, transforms := range []string{"[{select: [id]}, {rename: {id: myKey}}]", "[{select: [id], of: key}]", "[{select: [id], at: buyer}]"} {
		resolve(t, with(transforms), vault{})
	}
}

func TestAFunctionsGuarantee(t *testing.T) {
	const function = "function: {url: 'http://f'"
	sends := resolve(t, withSink(function+", output: {component: kafka}}"), vault{})
	require.Equal(t, EffectsOnce, sends.GuaranteeIf(true))
	require.Equal(t, AtLeastOnce, sends.GuaranteeIf(false))
	require.Equal(t, AtLeastOnce, resolve(t, withSink(function+"}"), vault{}).GuaranteeIf(true))

	sends.Guarantee = ExactlyOnce
	_, err := sends.Plan(func(name string) string {
		if name == sends.State.Component {
			return transactionalTypes["state"]
		}
		return transactionalTypes["pubsub"]
	})
	require.ErrorContains(t, err, "exactly-once is not possible with an HTTP sender or a function")
}
