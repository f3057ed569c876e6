package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/components/kafkaconf"
)

func TestMetadataIsWhatDaprdGives(t *testing.T) {
	t.Setenv("FROM_ENV", `"{appID}"`)
	t.Setenv("POD_NAME", "pod-0")
	fs := withKafka(orders)
	fs["vault.yaml"] = component("vault", "secretstores.local.env")
	fs["x.yaml"] = component("x", "bindings.http",
		"{name: number, value: 1.5}", "{name: quoted, value: '0123'}", "{name: tagged, value: !!str 1e3}", "{name: empty}", "{name: space, value: ' '}",
		"{name: list, value: [1, '2', true, null]}", "{name: map, value: {b: <, a: {c: d}}}",
		"{name: env, envRef: FROM_ENV}", "{name: secret, secretKeyRef: {name: s}}",
		"{name: templates, value: '{podName} {appID} {namespace}'}", "{name: uuid, value: '{uuid} {uuid}'}") + "auth: {secretStore: vault}"
	r := load(t, fs)
	got, err := r.Component("x").Metadata(t.Context(), vault{"vault/s/s": "hidden"})
	require.NoError(t, err)
	first, second, _ := strings.Cut(got["uuid"], " ")
	require.Len(t, first, 36)
	require.NotEqual(t, first, second)
	delete(got, "uuid")
	require.Equal(t, map[string]string{
		"number": "1.5", "quoted": "0123", "tagged": "1e3", "empty": "", "space": " ", "list": `[1,"2",true,null]`, "map": `{"a":{"c":"d"},"b":"\u003c"}`,
		"env": "sluice", "secret": "hidden", "templates": "pod-0 sluice default.sluice",
	}, got)
	require.True(t, r.Component("x").NamespaceScoped())
	require.False(t, r.Component("kafka").NamespaceScoped())

	t.Setenv("POD_NAME", "")
	_, err = r.Component("x").Metadata(t.Context(), vault{})
	require.ErrorContains(t, err, "x.yaml:16: spec.metadata.secret: cannot read key")
	require.ErrorContains(t, err, "x.yaml:17: spec.metadata.templates: holds {podName}")
}

func TestFileRefIsPassedOn(t *testing.T) {
	fs := withKafka(orders)
	fs["x.yaml"] = component("x", kafkaconf.PubSubType, "{name: clientID, value: {fileRef: absent}}")
	got, err := load(t, fs).Component("x").Metadata(t.Context(), nil)
	require.NoError(t, err)
	require.Equal(t, `{"fileRef":"absent"}`, got["clientID"])
}

func TestComponentMistakes(t *testing.T) {
	redis := func(items ...string) string { return component("x", "state.redis", items...) }
	changed := func(old, replacement string) string { return strings.Replace(redis(), old, replacement, 1) }
	for _, c := range [][2]string{
		{changed("v1alpha1", "v1"), `1: apiVersion: "dapr.io/v1" is not valid; use dapr.io/v1alpha1`},
		{changed("Component", "component"), `2: kind: "component" is not valid; did you mean Component?`},
		{changed("name: x", "name: a/b"), "3: metadata.name: daprd skips"},
		{changed("name: x", "name: 'x '"), "3: metadata.name: begins or ends with a space"},
		{changed("name: x", "name: kafka"), "3: metadata.name: the Component at c.yaml:3 has this name too"},
		{changed("state.redis", "pubsub.kafka_txn"), `5: spec.type: unknown type "pubsub.kafka_txn"; did you mean pubsub.kafka-txn?`},
		{changed("state.redis", "state.kafka"), "5: spec.type: unknown type"},
		{strings.Replace(component("x", kafkaconf.PubSubType), "version: v1", "version: v2", 1), "6: spec.version"},
		{redis() + "  ignoreErrors: 'true'", "8: spec.ignoreErrors: daprd skips"},
		{redis() + "scopes: sluice", "8: scopes: is not a list"},
		{redis() + "scopes: [7]", "8: scopes[0]: daprd skips"},
		{redis() + "auth: {secretStore: kafka}", `8: auth.secretStore: "kafka" is a pubsub.kafka-txn`},
		{redis("{name: a, vaule: b}"), "8: spec.metadata[0].vaule: unknown setting; did you mean value?"},
		{redis("{name: a}", "{name: a}"), `9: spec.metadata[1].name: "a" is also given on line 8`},
		{redis("{name: a, fileRef: b}"), "8: spec.metadata[0].fileRef: daprd knows no fileRef beside name; write value: {fileRef: PATH}"},
		{redis("{name: a, value: {fileRef: b}}"), "8: spec.metadata[0].value: only the kafka-txn components"},
		{redis("{name: a, value: {envRef: b}}"), "8: spec.metadata[0].value: daprd resolves no reference inside value"},
		{redis("{name: a, value: {uuid}}"), "8: spec.metadata[0].value: YAML takes text in braces for a map"},
		{redis("{name: a, value: b, envRef: C}"), "8: spec.metadata[0]: has more than one of"},
		{redis("{name: a, envRef: dapr_x}"), "8: spec.metadata[0].envRef: daprd does not read"},
		{redis("{name: a, secretKeyRef: {name: b}}"), "8: spec.metadata[0].secretKeyRef: daprd has no default secret store"},
		{redis("&a {name: a}", "{name: b, <<: *a}"), "9: spec.metadata[1]: daprd lets << override"},
		{component("x", kafkaconf.PubSubType, "{name: brokres, envRef: A}"), "10: spec.metadata.brokres: unknown key"},
		{"# a\n--- {apiVersion: dapr.io/v1alpha1, kind: Component, metadata: {name: x}, spec: {type: state.redis}}\n", "2: daprd drops what follows ---"},
		{redis() + "--- # end", "1: daprd drops a document"},
		{utf16("kind: Other\n---\n" + redis()), "3: daprd reads only the first document"},
	} {
		fs := withKafka(orders)
		fs["x.yaml"] = c[0]
		t.Run(c[1], func(t *testing.T) { requireMistakes(t, fs, "x.yaml:"+c[1]) })
	}
}

func TestValuesThatDaprdWouldChangeMustBeQuoted(t *testing.T) {
	for _, value := range []string{"0123", "089", "1e3", "1.10", "0x1F", "1_000", "+1", "yes", "Off", "True", ".inf", "123456789012345678901234"} {
		fs := files{"p.yaml": orders, "x.yaml": component("x", "bindings.http", "{name: a, value: "+value+"}")}
		requireMistakes(t, fs, "x.yaml:8: spec.metadata[0].value: daprd takes this for a number or boolean")
	}
}

func TestScopesAndNamespaces(t *testing.T) {
	inProd := strings.Replace(component("kafka", "pubsub.kafka"), "{name: kafka}", "{name: kafka, namespace: prod}", 1)
	fs := files{"p.yaml": orders, "a.yaml": component("kafka", "pubsub.redis") + "scopes: [other]", "o.yaml": component("offsets", "state.redis")}
	requireMistakes(t, fs, `p.yaml:7: spec.sink.pubsub.component: the scopes of Component "kafka" (a.yaml:8) leave out the app id "sluice"`)

	fs["b.yaml"] = inProd
	r := load(t, fs)
	require.Len(t, r.Components, 2)
	require.Equal(t, "pubsub.kafka", r.Component("kafka").Type)
	require.Nil(t, r.Component("absent"))

	delete(fs, "a.yaml")
	t.Setenv("NAMESPACE", "prod")
	require.NotNil(t, load(t, fs).Component("kafka"))
	t.Setenv("NAMESPACE", "test")
	requireMistakes(t, fs, `p.yaml:7: spec.sink.pubsub.component: the metadata.namespace of Component "kafka"`)
}
