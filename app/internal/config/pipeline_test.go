package config

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice/components/kafkaconf"
)

func TestDefaults(t *testing.T) {
	p := resolve(t, withKafka(orders), nil)
	r := p.Source.RabbitMQ
	require.Equal(t, "guest:guest", reveal(t, r.Username)+":"+reveal(t, r.Password))
	r.Username, r.Password, p.origin, p.Digest = Secret{}, Secret{}, origin{}, ""
	require.Equal(t, &Pipeline{
		Name: "orders", OnGap: "stop", OnBadRecord: "stop", CommitPeriod: 3 * time.Millisecond, PartitionRetry: time.Minute, State: State{"offsets"},
		Sink: Sink{PubSub: &PubSub{Component: "kafka", Topic: "orders", Format: "cloudevents", Partition: "key", ToKafka: true}},
		Source: Source{RabbitMQ: &RabbitMQ{
			RabbitMQBroker: RabbitMQBroker{Host: "localhost", Port: 5552, Addresses: []string{"localhost:5552"}, VHost: "/", SASLMechanism: "PLAIN"},
			Streams:        []string{"orders"}, Start: Start{Kind: "first"}, Key: Key{Kind: "none"}, Headers: "application", Mapping: "sluice", Heartbeat: 10 * time.Second,
		}},
	}, p)
}

func TestSourceForms(t *testing.T) {
	start := func(r *RabbitMQ) any { return r.Start }
	key := func(r *RabbitMQ) any { return r.Key }
	addresses := func(r *RabbitMQ) any { return r.Addresses }
	for _, c := range []struct {
		line string
		get  func(*RabbitMQ) any
		want any
	}{
		{"start: ' Last '", start, Start{Kind: "last"}},
		{"start: {offset: 0}", start, Start{Kind: "offset"}},
		{"start: {offset: '010'}", start, Start{Kind: "offset", Offset: 10}},
		{"start: {time: 2026-01-31T08:00:00Z}", start, Start{Kind: "time", Time: time.Date(2026, 1, 31, 8, 0, 0, 0, time.UTC)}},
		{"key: MESSAGEID", key, Key{Kind: "messageId"}},
		{"key: {property: tenant}", key, Key{Kind: "property", Property: "tenant"}},
		{"tls: True", addresses, []string{"localhost:5551"}},
		{"tls: {}", addresses, []string{"localhost:5551"}},
		{"tls: 'false'", addresses, []string{"localhost:5552"}},
		{"port: '7'", addresses, []string{"localhost:7"}},
		{"host: '::1'", addresses, []string{"[::1]:5552"}},
		{"addresses: [a, 'b:1', '[::1]']", addresses, []string{"a:5552", "b:1", "[::1]:5552"}},
		{"loadBalancer: 'TRUE'", func(r *RabbitMQ) any { return r.LoadBalancer }, true},
		{"heartbeat: 1 m", func(r *RabbitMQ) any { return r.Heartbeat }, time.Minute},
		{"filter: {values: [1.10, no], matchUnfiltered: true}", func(r *RabbitMQ) any { return *r.Filter }, Filter{Values: []string{"1.10", "no"}, MatchUnfiltered: true}},
	} {
		require.Equal(t, c.want, c.get(resolve(t, withKafka(source(c.line)), nil).Source.RabbitMQ), c.line)
	}
}

func TestSinkForms(t *testing.T) {
	p := resolve(t, withKafka(edit("topic: orders", "topic: in.$source, createTopic: {partitions: 6, replicationFactor: 3}, event: {source: 'urn:a%20b'}")+
		"  deadLetter: {topic: bad.$source, createTopic: false}\n"), nil)
	require.Equal(t, CreateTopic{Partitions: 6, ReplicationFactor: 3}, p.Sink.PubSub.CreateTopic)
	require.Equal(t, "urn:a%20b", p.Sink.PubSub.Event.Source)
	require.Equal(t, &DeadLetter{Component: "kafka", Topic: "bad.$source", CreateTopic: CreateTopic{Disabled: true}}, p.DeadLetter)
}

func TestKeyStoresLieBesideTheFile(t *testing.T) {
	dir := folder(t, withKafka(source("saslMechanism: external", "tls: {keyStore: {path: k/me.P12}, trustStore: {path: /ca.jks}}")))
	t.Chdir(filepath.Dir(dir))
	r, err := Load([]string{filepath.Base(dir)}, "sluice")
	require.NoError(t, err)
	pipelines, err := r.Pipelines(t.Context(), nil)
	require.NoError(t, err)
	tls := pipelines[0].Source.RabbitMQ.TLS
	require.Equal(t, &KeyStore{Path: filepath.Join(dir, "k/me.P12"), Type: "PKCS12"}, tls.KeyStore)
	require.Equal(t, &KeyStore{Path: "/ca.jks", Type: "JKS"}, tls.TrustStore)
}

func TestSourceMistakes(t *testing.T) {
	for line, want := range map[string]string{
		"hots: a":                             "hots: unknown setting; did you mean host?",
		"VHost: a":                            "VHost: unknown setting; did you mean vhost?",
		"streams: [b]":                        "streams: is also given on line 10",
		"port: 65536":                         "port: out of range; use 1 to 65535",
		"port: 5,552":                         "port: not a whole number",
		"port: [1]":                           "port: takes one value",
		"host: ''":                            "host: is empty",
		"host: amqp://me:hunter2@h":           "host: not a host name",
		"host: h:5552":                        "host: not a host name",
		"host: a\n      addresses: [b]":       "host: given together with addresses",
		"addresses: []":                       "addresses: is empty",
		"addresses: [a, 'b:0']":               "addresses[1]: not an address",
		"password: #hunter2":                  "password: has no value",
		"password: {hunter2}":                 "password: takes one value",
		"password: {envref: A}":               "password.envref: unknown setting; did you mean envRef?",
		"password: {envRef: A, fileRef: b}":   "password: takes exactly one setting",
		"password: {envRef: {envRef: A}}":     "password.envRef: takes a plain value",
		"password: {secretKeyRef: {name: a}}": "password: it is not clear which secret store",
		"loadBalancer: maybe":                 "loadBalancer: not a boolean",
		"start: frist":                        `start: "frist" is not valid; did you mean first?`,
		"start: 7":                            `start: "7" is not valid; use one of first, last, next, {offset: ...}, {time: ...}`,
		"start: {}":                           "start: takes exactly one setting; give one of offset, time",
		"start: {offset: -1}":                 "start.offset: out of range; use 0 or more",
		"start: {time: 2026-01-31}":           "start.time: not an RFC 3339 time",
		"heartbeat: 10":                       "heartbeat: not a duration",
		"heartbeat: 1500ms":                   "heartbeat: RabbitMQ counts heartbeats in whole seconds",
		"superStreams: a":                     "superStreams: is not a list",
		"superStreams: [a, a]":                "superStreams[1]: is listed twice",
		"superStreams: ['a{b']":               `superStreams[0]: "a{b" cannot name a state scope`,
		"superStreams: ['a||b']":              `superStreams[0]: "a||b" cannot name a state scope`,
		"filter: {values: []}":                "filter.values: is empty",
		"saslMechanism: EXTERNAL":             "saslMechanism: EXTERNAL logs in with a client certificate",
		"tls: {clientCert: {fileRef: a}}":     "tls.clientKey: is missing",
		"tls: {clientKey: {fileRef: a}}":      "tls.clientCert: is missing",
		"tls: {caCert: ca.pem}":               "tls.caCert: is not PEM text",
		"tls: {keyStore: {path: a.bin}}":      "tls.keyStore.type: the file's extension does not tell it",

		"tls: {keyStore: {path: a.p12, keyPassword: hunter2}}":   "tls.keyStore.keyPassword: a PKCS12 file has one password",
		"tls: {keyStore: {path: a.p12, password: a,hunter2}}":    "tls.keyStore: holds text that is no setting",
		"tls: {keyStore: {path: a.p12}, clientKey: {envRef: A}}": "tls.keyStore: given together with clientCert",
	} {
		t.Run(line, func(t *testing.T) {
			requireMistakes(t, withKafka(source(line)), "p.yaml:11: spec.source.rabbitmq."+want)
		})
	}
}

func TestPipelineMistakes(t *testing.T) {
	for want, text := range map[string]string{
		`1: apiVersion: "sluice/v2" is not valid; did you mean sluice/v1?`: edit("/v1", "/v2"),
		`1: apiVersion: "dapr.io/v1alpha1" is not valid; use sluice/v1`:    edit("sluice/v1", "dapr.io/v1alpha1"),
		`1: kind: is missing`: edit("kind: Pipeline\n", "", "apiVersion: sluice/v1\n", ""),
		`2: kind: "Pipline" is not valid; did you mean Pipeline?`:                        edit("Pipeline", "Pipline"),
		`3: metadata.name: "a/b" cannot name a state scope`:                              edit("name: orders", "name: a/b"),
		`3: metadata.name: takes a plain value`:                                          edit("name: orders", "name: {envRef: A}"),
		`4: spec.state: is missing`:                                                      edit("  state: {component: offsets}\n", ""),
		`5: spec.stat: unknown setting; did you mean state?`:                             edit("state:", "stat:"),
		`5: spec.state: is not a map`:                                                    edit("{component: offsets}", "offsets"),
		`5: spec.state.component: "kafka" is a pubsub.kafka-txn; name a state.*`:         edit("offsets", "kafka"),
		`7: spec.sink.pubsub.component: "kafak" names no Component; did you mean kafka?`: edit("kafka", "kafak") + "  deadLetter: {topic: bad}\n",
		`7: spec.sink.pubsub.topic: "a b" is not a Kafka topic name`:                     edit("topic: orders", "topic: a b"),
		`7: spec.sink.pubsub.topic: ".." is not a Kafka topic name`:                      edit("topic: orders", "topic: .."),
		`7: spec.sink.pubsub.topic: is not a Kafka topic name when $source is "a/b"`:     edit("topic: orders", "topic: $source", "[orders]", "[a/b]"),
		`7: spec.sink.pubsub.event.source: not a URI reference`:                          edit("topic: orders", "topic: a, event: {source: my shop}"),
		`10: spec.source.rabbitmq.streams: there is nothing to read`:                     edit("[orders]", "[]"),
		`10: spec.source.rabbitmq.stream: unknown setting; did you mean streams?`:        edit("streams", "stream"),
		`10: spec.source.rabbitmq.streams[0]: longer than`:                               edit("[orders]", "["+strings.Repeat("a", 256)+"]"),
		`11: spec.deadLetter.topic: is also the sink's topic`:                            orders + "  deadLetter: {topic: $source}\n",
		`11: auth.secretStore: "vault" names no Component; add a secretstores.*`:         orders + "auth: {secretStore: vault}\n",
		`14: metadata.name: the Pipeline at p.yaml:3 has this name too`:                  orders + "---\n" + orders,
	} {
		t.Run(want, func(t *testing.T) { requireMistakes(t, withKafka(text), "p.yaml:"+want) })
	}
}

func TestPipelinesCannotShareAConsumerName(t *testing.T) {
	first := source("consumerName: shared")
	got := mistakesIn(t, files{"a.yaml": first, "b.yaml": strings.Replace(first, "name: orders", "name: copy", 1)}, nil)
	require.Len(t, got, 1)
	require.Contains(t, got[0], "consumerName: is also that of pipeline orders")
}

func TestAShortWordIsNotTakenForItsOpposite(t *testing.T) {
	require.Contains(t, choose("skip", []string{"stop", "continue"}), "stop, continue")
	require.Equal(t, "did you mean stop?", choose("stp", []string{"stop", "continue"}))
}

func TestAllMistakesComeAtOnceInOrder(t *testing.T) {
	requireMistakes(t, files{
		"a.yaml": source("port: x", "hots: a") + "  onGap: go\n",
		"b.yaml": "a: [\n---\n" + component("kafka", kafkaconf.PubSubType, "{name: brokres, value: a}"),
	},
		"a.yaml:11: spec.source.rabbitmq.port", "a.yaml:12: spec.source.rabbitmq.hots", "a.yaml:13: spec.onGap",
		"b.yaml:2: not valid YAML", "b.yaml:12: spec.metadata.brokres: unknown key; did you mean brokers?")
}
