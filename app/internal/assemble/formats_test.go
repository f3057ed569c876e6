package assemble

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/app/internal/format/connectjson"
	"sluice/app/internal/format/json"
	"sluice/app/internal/format/schema"
	"sluice/app/internal/record"
)

func resourcesOf(t *testing.T, source, sink string) *config.Resources {
	component := func(name, itsType, more string) string {
		return "---\napiVersion: dapr.io/v1alpha1\nkind: Component\nmetadata: {name: " + name + "}\nspec:\n  type: " + itsType +
			".kafka-txn\n  version: v1\n  metadata: [{name: brokers, value: 'localhost:9092'}, {name: authType, value: none}" + more + "]\n"
	}
	text := component("offsets", "state", "") + component("bare", "pubsub", "") +
		component("a", "pubsub", ", {name: schemaRegistryURL, value: 'http://localhost:8081'}") +
		component("b", "pubsub", ", {name: schemaRegistryURL, value: 'http://localhost:8082'}") +
		"---\napiVersion: sluice/v1\nkind: Pipeline\nmetadata: {name: p}\nspec:\n  state: {component: offsets}\n" +
		"  source: {kafka: {topics: [in], " + source + "}}\n  sink: {" + sink + "}\n"
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "all.yaml"), []byte(text), 0o600))
	resources, err := config.Load([]string{dir}, "sluice")
	require.NoError(t, err)
	return resources
}

func codecsOf(t *testing.T, source, sink string) (codecs, error) {
	resources := resourcesOf(t, source, sink)
	pipelines, err := resources.Pipelines(t.Context(), nil)
	require.NoError(t, err)
	return (&Assembly{Settings: pipelines[0], Env: Env{Resources: resources}}).codecs(t.Context())
}

func TestWhatASinkWritesUnlessItIsTold(t *testing.T) {
	const avroFromA = "component: a, valueFormat: avro"
	to := func(settings string) string { return "pubsub: {topic: out, component: " + settings + "}" }
	for _, c := range []struct {
		source, sink string
		encoder      record.Encoder
		anew         bool
	}{
		{"component: a", to("b"), json.Encoder{}, false},
		{avroFromA, to("bare"), &schema.Encoder{}, false},
		{avroFromA, to("b"), &schema.Encoder{}, true},
		{avroFromA, to("a, valueFormat: avro"), &schema.Encoder{}, true},
		{avroFromA, "function: {url: 'http://localhost:8080'}", json.Encoder{}, true},
		{`component: a, valueFormat: {type: avro, schema: '"int"'}`, to("b"), schema.Bare{}, false},
		{avroFromA, "rabbitmq: {stream: out, valueFormat: json}", json.Encoder{}, true},
		{"component: a, valueFormat: connect-json", to("b"), &connectjson.Encoder{}, false},
	} {
		made, err := codecsOf(t, c.source, c.sink)
		require.NoError(t, err)
		assert.IsType(t, c.encoder, made.valueEncoder(), c)
		assert.Equal(t, c.anew, made.valuesDiffer, c)
		assert.False(t, made.keysDiffer, c)
	}

	_, err := codecsOf(t, "component: bare, valueFormat: avro", to("b"))
	assert.ErrorContains(t, err, "add schemaRegistryURL", "the sink's registry knows other ids")
	_, err = codecsOf(t, "component: a, valueFormat: {type: avro, schemaFile: absent.avsc}", to("b"))
	assert.ErrorContains(t, err, "absent.avsc")
}

func TestSchemasAreCheckedWithoutConnecting(t *testing.T) {
	check := func(format, text string) error {
		file := filepath.Join(t.TempDir(), "order")
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		return CheckSchemas(resourcesOf(t, "component: a, valueFormat: {schemaFile: '"+file+"', type: "+format+"}", "pubsub: {topic: out, component: b}"))
	}
	for _, text := range []string{`"int"`, "\ufeff\"int\"\r\n", "\xff\xfe\"\x00i\x00n\x00t\x00\"\x00"} {
		assert.NoError(t, check("avro", text), text)
	}
	for _, c := range []struct{ format, text, want string }{
		{"avro", " \n", "the file is empty"},
		{"avro", "\"caf\xe9\"", "not UTF-8"},
		{"avro", `"integer"`, "order is no valid avro schema"},
		{"json-schema", `{"type": 1}`, "order is no valid json-schema schema"},
		{"connect-json", `{"type": "long"}`, "order is no valid connect-json schema"},
		{"protobuf, message: B", `syntax = "proto3"; message A {}`, "B"},
	} {
		var mistakes config.Mistakes
		require.ErrorAs(t, check(c.format, c.text), &mistakes, c.text)
		require.Len(t, mistakes, 1)
		assert.Equal(t, "spec.source.kafka.valueFormat.schemaFile", mistakes[0].Setting)
		assert.Positive(t, mistakes[0].Line)
		assert.Contains(t, mistakes[0].Problem, c.want)
	}

	toStream := func(format string) error {
		return CheckSchemas(resourcesOf(t, "component: a", "rabbitmq: {stream: out, keyFormat: {type: avro, "+format+"}}"))
	}
	assert.ErrorContains(t, toStream("schemaFile: absent.avsc"), "absent.avsc: cannot read the file")
	assert.ErrorContains(t, toStream("schema: oops"), "spec.sink.rabbitmq.keyFormat.schema: the text is no valid avro schema")
	assert.NoError(t, toStream("schemaFile: {envRef: SCHEMA}"), "a reference is not resolved")
}
