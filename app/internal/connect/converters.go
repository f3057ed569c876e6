package connect

import (
	"maps"
	"slices"
	"strings"

	"sluice/app/internal/config"
	"sluice/app/internal/draft"
)

// converterClass is a converter, and the format that it stands for.
type converterClass struct {
	class, format string
	// text ones may also be the header converter.
	text bool
	keys []Key
}

func converterTable() []converterClass {
	registry := []Key{
		list("schema.registry.url", "The schema registry; by default that of the Kafka Component."),
		password("basic.auth.user.info", "user:password for the registry."),
		password("schema.registry.basic.auth.user.info", "The former name of basic.auth.user.info."),
		password("bearer.auth.token", "A token for the registry."),
		flag("auto.register.schemas", true, "Whether a source may register a schema."),
		flag("use.latest.version", false, "Whether a source writes with the subject's latest version."),
		text("key.subject.name.strategy", "TopicNameStrategy, RecordNameStrategy or TopicRecordNameStrategy."),
		text("value.subject.name.strategy", "The same for values."),
	}
	registry = append(registry, storeKeys("schema.registry.ssl.", "location")...)
	return []converterClass{
		{"org.apache.kafka.connect.converters.ByteArrayConverter", config.FormatBytes, true, nil},
		{"org.apache.kafka.connect.json.JsonConverter", config.FormatConnectJSON, false, []Key{
			flag("schemas.enable", true, "Whether a record is an object of schema and payload."),
			word("decimal.format", "BASE64,NUMERIC", "How a decimal is written."),
			text("schema.content", "In a sink, the one schema of all records."),
			nullDefaultKey,
		}},
		{"org.apache.kafka.connect.storage.StringConverter", config.FormatString, true, []Key{word("converter.encoding", "UTF-8,UTF8", "The character set.")}},
		{"io.confluent.connect.avro.AvroConverter", config.FormatAvro, false, registry},
		{"io.confluent.connect.json.JsonSchemaConverter", config.FormatJSONSchema, false, registry},
		{"io.confluent.connect.protobuf.ProtobufConverter", config.FormatProtobuf, false, registry},
	}
}

func converterPlugins() (plugins []Plugin) {
	headers := []Plugin{{Class: "org.apache.kafka.connect.storage.SimpleHeaderConverter", Type: headerConverter}}
	for _, c := range converterTable() {
		if plugins = append(plugins, Plugin{Class: c.class, Type: converter, Keys: c.keys}); c.text {
			headers = append(headers, Plugin{Class: c.class, Type: headerConverter, Keys: c.keys})
		}
	}
	return append(plugins, headers...)
}

// inherit gives a connector that names no converter the worker's, with the worker's options only.
func (w *Worker) inherit(to Config) (inherited map[string]bool) {
	inherited = map[string]bool{}
	for _, name := range []string{"key.converter", "value.converter", "header.converter", resetKey} {
		if _, named := to[name]; named {
			continue
		}
		maps.DeleteFunc(to, func(key, _ string) bool { return strings.HasPrefix(key, name+".") })
		for key, value := range w.Defaults {
			if key == name || strings.HasPrefix(key, name+".") {
				to[key], inherited[key] = value, true
			}
		}
	}
	return inherited
}

// codec is the converter of keys or of values. Its format is empty if none is named.
type codec struct {
	values
	side, format string
}

func (t *translation) readConverters() {
	if name := t.all.text("header.converter"); name != "" {
		if _, err := Find(name, headerConverter); err != nil {
			t.all.fail("header.converter", "%v", err)
		}
	}
	t.key, t.value = t.readConverter("key"), t.readConverter("value")
}

func (t *translation) readConverter(side string) codec {
	key := side + ".converter"
	c := codec{values: t.all.under(key + "."), side: side}
	if t.all.text(key) == "" {
		return c
	}
	plugin, err := Find(t.all.text(key), converter)
	if err != nil {
		t.all.fail(key, "%v", err)
		return c
	}
	table := converterTable()
	c.read("Common", plugin.Keys)
	c.format = table[slices.IndexFunc(table, func(c converterClass) bool { return c.class == plugin.Class })].format
	if c.format == config.FormatConnectJSON && !c.is("schemas.enable") {
		c.format = config.FormatJSON
	}
	return c
}

// isBare reports whether bytes pass the converter as they are.
func (c codec) isBare() bool {
	return c.format == "" || c.format == config.FormatString || c.format == config.FormatBytes
}

func (t *translation) hasSchemas() bool {
	return slices.ContainsFunc([]codec{t.key, t.value}, func(c codec) bool { return !c.isBare() && c.format != config.FormatJSON })
}

// writeFormat sets keyFormat or valueFormat.
func (t *translation) writeFormat(to draft.Section, c codec, reading bool) {
	setting, key := c.side+"Format", c.side+".converter"
	if c.format == "" {
		return
	}
	if c.isBare() || c.format == config.FormatJSON && reading {
		to.Set(setting, c.format, key)
		return
	}
	to = to.In(setting)
	if c.format == config.FormatJSON {
		// Without its envelope, Connect still writes a date as a count and a decimal as Base64.
		c.format = config.FormatConnectJSON
		defer to.Set("envelope", false, c.key("schemas.enable"))
	}
	to.Set("type", c.format, key)
	switch {
	case c.format != config.FormatConnectJSON:
		t.writeRegistry(to, c, reading)
		return
	case reading && c.text("schema.content") != "":
		copyTo(to, "schema", c.values, "schema.content")
	case !reading && c.given("decimal.format"):
		copyTo(to, "decimalFormat", c.values, "decimal.format")
	}
	if !c.is(nullDefaultKey.Name) {
		to.Set("replaceNullWithDefault", false, c.key(nullDefaultKey.Name))
	}
}

var subjects = map[string]string{"TopicNameStrategy": "", "RecordNameStrategy": "$record", "TopicRecordNameStrategy": "$topic-$record"}

func (t *translation) writeRegistry(to draft.Section, c codec, reading bool) {
	if c.text("schema.registry.url") != "" {
		registry := to.In("registry")
		copyTo(registry, "url", c.values, "schema.registry.url")
		copyTo(registry, "token", c.values, "bearer.auth.token")
		for _, name := range []string{"schema.registry.basic.auth.user.info", "basic.auth.user.info"} {
			if user, password, _ := strings.Cut(c.text(name), ":"); user != "" {
				registry.Set("username", user, c.key(name))
				registry.Set("password", password, c.key(name))
			}
		}
		t.writeStores(registry, c.under("schema.registry.ssl."), "location")
	}
	if reading {
		return
	}
	if c.is("use.latest.version") {
		to.Set("useLatest", true, c.key("use.latest.version"))
	}
	if !c.is("auto.register.schemas") {
		to.Set("autoRegister", false, c.key("auto.register.schemas"))
	}
	name := c.side + ".subject.name.strategy"
	strategy := c.text(name)
	switch subject, known := subjects[strategy[strings.LastIndexByte(strategy, '.')+1:]]; {
	case subject != "":
		to.Set("subject", subject, c.key(name))
	case !known && strategy != "":
		c.fail(name, "use TopicNameStrategy, RecordNameStrategy or TopicRecordNameStrategy")
	}
}

// sourceConverters has a body read as text or bytes, as the connector hands it on. Where Connect
// would fail, because a transform wants fields, the body is read as JSON.
func (t *translation) sourceConverters(source, sink draft.Section, body string) {
	wantsFields, touched := t.firstUseOfValue()
	if !wantsFields && (touched || !t.value.isBare()) {
		source.Set("valueFormat", body, "rabbitmq.message.format")
	}
	if !t.key.isBare() {
		t.writeFormat(sink, t.key, false)
	}
	if !t.value.isBare() {
		t.writeFormat(sink, t.value, false)
	}
}

func (t *translation) firstUseOfValue() (wantsFields, touched bool) {
	for _, alias := range t.all.list("transforms") {
		v := t.all.under("transforms." + alias + ".")
		plugin, _ := Find(v.text("type"), transformation)
		switch class := strings.TrimPrefix(plugin.Class, transformsPackage); {
		case class == "HoistField$Value":
			return false, true
		case class == "Cast$Value":
			return strings.Contains(v.text("spec"), ":"), true
		case class == "TimestampConverter$Value":
			return v.text("field") != "", true
		case strings.HasSuffix(class, "$Value") || class == "ValueToKey" || strings.HasSuffix(class, "KeyToFieldTransform"):
			return true, true
		}
	}
	return false, false
}
