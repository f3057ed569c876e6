package connect

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	settings "sluice/app/internal/config"
)

var (
	worker = &Worker{PubSub: "kafka", State: "offsets"}
	source = Config{"name": "c", "connector.class": "RabbitSource", "kafka.topic": "t", "rabbitmq.queue": "q", "rabbitmq.username": "u", "rabbitmq.password": "p"}
	sink   = Config{"name": "c", "connector.class": "MongoSink", "topics": "t", "db.name": "d", "db.collections": "c"}
)

const components = `
{apiVersion: dapr.io/v1alpha1, kind: Component, metadata: {name: kafka}, spec: {type: pubsub.kafka-txn, version: v1, metadata: [{name: brokers, value: "k:1"}, {name: authType, value: none}]}}
---
{apiVersion: dapr.io/v1alpha1, kind: Component, metadata: {name: offsets}, spec: {type: state.kafka-txn, version: v1, metadata: [{name: brokers, value: "k:1"}, {name: authType, value: none}, {name: topic, value: s}]}}
`

// with adds key=value pairs, with semicolons between them. A tilde stands for the package of Connect's transforms.
func with(base Config, lines string) Config {
	config := maps.Clone(base)
	for line := range strings.SplitSeq(lines, ";") {
		if key, value, found := strings.Cut(line, "="); found {
			config[strings.TrimSpace(key)] = strings.ReplaceAll(value, "~", transformsPackage)
		}
	}
	return config
}

// translate gives the Pipeline's spec, once the engine has accepted it.
func translate(t *testing.T, w *Worker, config Config) (map[string]any, error) {
	translation, err := w.Translate(config, false)
	require.NoError(t, err)
	resources, err := settings.Parse("", components, "sluice", nil)
	require.NoError(t, err)
	if _, err := translation.Check(t.Context(), "sluice", resources, nil); err != nil {
		return nil, err
	}
	var document struct{ Spec map[string]any }
	require.NoError(t, yaml.Unmarshal([]byte(translation.Pipeline.Text()), &document))
	return document.Spec, nil
}

func requireSetting(t *testing.T, w *Worker, config Config, path, want string) {
	t.Helper()
	spec, err := translate(t, w, config)
	require.NoError(t, err)
	var got any = spec
	for name := range strings.SplitSeq(path, ".") {
		section, _ := got.(map[string]any)
		got = section[name]
	}
	text, err := yaml.Marshal(got)
	require.NoError(t, err)
	require.YAMLEq(t, want, string(text), path)
}

func TestSettings(t *testing.T) {
	for _, c := range []struct {
		base              Config
		given, path, want string
	}{
		{source, "", "source.rabbitmq", `{host: localhost, port: "5552", vhost: /, username: u, password: p, heartbeat: 60s, streams: [q], start: first, mapping: connect, headers: none}`},
		{source, "", "sink.pubsub", `{component: kafka, topic: t, format: raw}`},
		{source, "", "onGap", `continue`},
		{source, "rabbitmq.gap.handling=FAIL", "onGap", `null`},
		{source, "rabbitmq.error.handling=skip", "onBadRecord", `skip`},
		{source, "rabbitmq.queue= a,,b , a", "source.rabbitmq.streams", `[a, b]`},
		{source, "rabbitmq.offset=31.01.2026 08:00:00", "source.rabbitmq.start", `{time: "2026-01-31T08:00:00Z"}`},
		{source, "rabbitmq.offset=Next", "source.rabbitmq.start", `next`},
		{source, "rabbitmq.bootstrap.servers=a:1,[::1]:2", "source.rabbitmq.addresses", `["a:1", "[::1]:2"]`},
		{source, "rabbitmq.message.key=messageid", "source.rabbitmq.key", `{property: messageid}`},
		{source, "rabbitmq.password={fileRef: /etc/passwd}\n---\nx", "source.rabbitmq.password", `"{fileRef: /etc/passwd}\n---\nx"`},
		{source, "rabbitmq.tls.keystore.path=/x.jks", "source.rabbitmq.tls", `null`},
		{source, "rabbitmq.tls.enabled= TRUE", "source.rabbitmq.tls", `true`},
		{source, "sluice.format=cloudevents", "source.rabbitmq.mapping", `null`},
		{source, "topic.creation.default.partitions=6", "sink.pubsub.createTopic", `{partitions: "6"}`},
		{source, "value.converter=JsonConverter;value.converter.schemas.enable=false", "source.rabbitmq.valueFormat", `string`},
		{source, "transforms=h;transforms.h.type=~HoistField$Value;transforms.h.field=f", "source.rabbitmq.valueFormat", `string`},
		{source, "transforms=k;transforms.k.type=KeyToFieldTransform", "source.rabbitmq.valueFormat", `null`},
		{
			source, "value.converter=io.confluent.connect.avro.AvroConverter;value.converter.schema.registry.url=http://r;value.converter.basic.auth.user.info=a:b:c",
			"sink.pubsub.valueFormat", `{type: avro, registry: {url: "http://r", username: a, password: "b:c"}}`,
		},
		{sink, "", "source.kafka", `{component: kafka, topics: [t], group: connect-c}`},
		{sink, "topics=a,b;db.collections=x,y", "sink.mongodb.collections", `{a: x, b: y}`},
		{sink, "key.converter=StringConverter;value.converter=JsonConverter", "source.kafka", `{component: kafka, topics: [t], group: connect-c, keyFormat: string, valueFormat: {type: connect-json}}`},
		{sink, "record.keys=k;record.fields=a", "transforms", `[select: [a, k]]`},
		{sink, "record.keys=k", "sink.mongodb.onTombstone", `skip`},
		{sink, "record.keys=k;delete.on.null.values=true", "sink.mongodb.onTombstone", `delete`},
		{sink, "consumer.override.group.id=g ", "source.kafka.group", `g`},
		{sink, "errors.tolerance=all", "onBadRecord", `skip`},
	} {
		t.Run(c.given+" "+c.path, func(t *testing.T) { requireSetting(t, worker, with(c.base, c.given), c.path, c.want) })
	}
}

func TestEachTransform(t *testing.T) {
	tried := map[string]bool{}
	for _, c := range []struct{ class, options, want string }{
		{"KeyToFieldTransform", "field.name=primaryKey;field.delimiter=_", `[keyToField: {field: primaryKey, delimiter: _}]`},
		{"Cast$Value", "spec=a:int8, b:string", `[cast: {to: int8, fields: [a]}, cast: {to: string, fields: [b]}]`},
		{"Cast$Key", "spec=int64", `[{cast: {to: int64}, of: key}]`},
		{"DropHeaders", "headers=a,b", `[removeHeaders: [a, b]]`},
		{"ExtractField$Value", "field=a.b;field.syntax.version=v2", `[extract: {path: a.b}]`},
		{"Filter", "predicate=p;negate=true", `[{discard: true, unless: {header: h}}]`},
		{"Flatten$Value", "", `[flatten: {delimiter: .}]`},
		{"HeaderFrom$Value", "fields=a;headers=b;operation=move", `[fieldsToHeaders: {fields: [a], headers: [b], move: true}]`},
		{"HoistField$Value", "field=a;predicate=p", `[{hoist: a, when: {header: h}}]`},
		{"InsertField$Value", "topic.field=t!;static.field=s?;static.value=1", `[insert: {field: t, from: source, required: true}, insert: {field: s, value: "1"}]`},
		{"InsertHeader", "header=h;value.literal=v", `[addHeader: {name: h, value: v}]`},
		{"MaskField$Value", "fields=a", `[mask: {fields: [a]}]`},
		{"RegexRouter", "regex=(.*);replacement=x$1", `[route: {pattern: (.*), replacement: x$1}]`},
		{"ReplaceField$Value", "blacklist=a;include=b;renames=b:c", `[remove: [a], select: [b], rename: {b: c}]`},
		{"SetSchemaMetadata$Value", "schema.name=n", `[setSchema: {name: n}]`},
		{"TimestampConverter$Value", "target.type=Date;field=f", `[convertTime: {to: date, field: f, precision: milliseconds}]`},
		{"TimestampRouter", "", `[route: {to: $source-$time, timeFormat: yyyyMMdd}]`},
		{"ValueToKey", "fields=a", `[valueToKey: {fields: [a]}]`},
	} {
		given := "topics=a,b;db.collections=x,y;predicates=p;predicates.p.type=~predicates.HasHeaderKey;predicates.p.name=h;transforms=t;transforms.t.type=" +
			c.class + strings.ReplaceAll(";"+c.options, ";", ";transforms.t.")
		t.Run(c.class, func(t *testing.T) { requireSetting(t, worker, with(sink, given), "transforms", c.want) })
		name, _, _ := strings.Cut(c.class, "$")
		tried[name] = true
	}
	require.Len(t, tried, len(transformTable()))
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		base        Config
		given, want string
	}{
		{source, "rabbitmq.offset=5", "rabbitmq.offset: use first, last, next"},
		{source, "kafka.topic=a b", "kafka.topic: as sink.pubsub.topic"},
		{source, "rabbitmq.queue=,", "rabbitmq.queue"},
		{source, "rabbitmq.tls.enabled=true;rabbitmq.tls.truststore.path=/etc/x.jks", "rabbitmq.tls.truststore.path: a config sent over REST may not read"},
		{source, "producer.override.bootstrap.servers=other:9092", "Component kafka"},
		{source, "producer.override.partitioner.class=x.Y", "sluice partitions by the key"},
		{source, "topic.creation.default.cleanup.policy=compact", "create the topic yourself"},
		{source, "header.converter=JsonConverter", "SimpleHeaderConverter"},
		{source, "transforms=t;transforms.t.type=~Casst$Value", "the nearest is " + transformsPackage + "Cast$Value"},
		{source, "transforms=t;transforms.t.type=Filter;transforms.t.predicate=p", "not among the predicates"},
		{source, "transforms=t;transforms.t.type=RegexRouter;transforms.t.regex=(;transforms.t.replacement=x", "transforms.t.regex"},
		{sink, "db.collections=a,b", "2 collections for 1 topics"},
		{sink, "db.host=a/?w=0", "db.host"},
		{sink, "delete.on.null.values=true", "delete.on.null.values: as sink.mongodb.onTombstone"},
		{sink, "record.keys=", "record.keys: it is empty"},
		{sink, "record.keys=a;record.fields.rename=a=>b", `turns into "b"`},
		{sink, "record.increment.fields=n", "would add twice"},
	} {
		_, err := translate(t, worker, with(c.base, c.given))
		require.ErrorContains(t, err, c.want, c.given)
	}
}

func TestAConnectorInheritsAConverterWithItsOptionsOrNotAtAll(t *testing.T) {
	w := &Worker{PubSub: "kafka", State: "offsets", Defaults: with(Config{}, "value.converter=JsonConverter;value.converter.schemas.enable=false")}
	requireSetting(t, w, with(sink, "value.converter.schemas.enable=true"), "source.kafka.valueFormat", "json")
	requireSetting(t, w, with(sink, "value.converter=JsonConverter"), "source.kafka.valueFormat", "{type: connect-json}")
}

func TestProviders(t *testing.T) {
	allowed, other := t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(allowed, "a"), []byte("\ufeffk = v\\u00e9\r\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(other, "b"), []byte("k=hidden"), 0o600))
	require.NoError(t, os.Symlink(filepath.Join(other, "b"), filepath.Join(allowed, "link")))
	t.Setenv("OPEN", "o")
	t.Setenv("OPEN_NOT", "hidden")
	p := Providers{Paths: []string{allowed}, Env: []*regexp.Regexp{regexp.MustCompile("^OPEN$")}}

	got, err := p.Resolve("${file:"+allowed+"/a:k}-${env:OPEN}-${topic}-${vault:a:b}", false)
	require.NoError(t, err)
	require.Equal(t, "vé-o-${topic}-${vault:a:b}", got)
	for _, denied := range []string{"${env:OPEN_NOT}", "${file:" + other + "/b:k}", "${file:" + allowed + "/link:k}", "${directory:" + other + ":b}"} {
		_, err := p.Resolve(denied, false)
		require.ErrorContains(t, err, "--allow-")
		got, err := p.Resolve(denied, true)
		require.NoError(t, err)
		require.Contains(t, got, "hidden")
	}
}

func TestANameIsNoReference(t *testing.T) {
	t.Setenv("WORD", "hidden")
	translation, err := worker.Translate(with(sink, "name=${env:WORD}"), true)
	require.NoError(t, err)
	require.NotContains(t, translation.Pipeline.Text(), "hidden")
}

func TestMasking(t *testing.T) {
	stored := with(sink, "db.authentication=u;a.password=${env:X};b.password=x${env:X};c.url=http://u:p/q@h;rabbitmq.tls.keystore.password=s")
	masked := worker.Mask(stored)
	require.Equal(t, with(stored, "db.authentication="+Masked+";b.password="+Masked+";c.url="+Masked+";rabbitmq.tls.keystore.password="+Masked), masked)
	restored, err := worker.Unmask(with(masked, "record.keys=k"), stored)
	require.NoError(t, err)
	require.Equal(t, with(stored, "record.keys=k"), restored)
	for _, moved := range []string{"db.host=h", "db.port=1", "db.authentication.use.ssl=false", "value.converter.schema.registry.url=http://h", "a.password=" + Masked} {
		_, err := worker.Unmask(with(masked, moved), stored)
		require.ErrorContains(t, err, "send the secret itself", moved)
	}
}
