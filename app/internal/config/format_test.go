package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFormatsWordHasTheDefaultsOfItsMap(t *testing.T) {
	word := resolve(t, withKafka(source("valueFormat: Avro")), vault{}).Source.RabbitMQ.ValueFormat
	assert.Equal(t, &Format{Type: FormatAvro, AutoRegister: true, Envelope: true, DecimalFormat: "base64", ReplaceNullWithDefault: true}, word)
}

func TestFormatSettingsWithoutEffectAreMistakes(t *testing.T) {
	sink := func(format string) string { return edit("topic: orders}", "topic: orders, valueFormat: "+format+"}") }
	for want, text := range map[string]string{
		"subject: has no effect on reading":               source("valueFormat: {type: avro, subject: s}"),
		"schemaFile: has no effect with type json":        source("valueFormat: {schemaFile: a.avsc}"),
		"useLatest: has no effect beside a fixed schema":  sink("{type: avro, schemaFile: a.avsc, useLatest: true}"),
		"registry: is false, so nothing tells the schema": sink("{type: avro, registry: false}"),
		"message: has no effect without":                  sink("{type: protobuf, message: M}"),
		"url: is not an address":                          sink("{type: avro, registry: {url: 'http://user:hunter2@registry'}}"),
		"url: is missing":                                 sink("{type: avro, registry: {token: hunter2}}"),
	} {
		got := mistakesIn(t, withKafka(text), vault{})
		require.Len(t, got, 1, want)
		assert.Contains(t, got[0], want)
		assert.NotContains(t, got[0], "hunter2")
	}
}

func TestAFormatWithNeitherSchemaNorRegistryIsAMistake(t *testing.T) {
	check := func(format string) error {
		return load(t, withKafka(source("valueFormat: "+format))).CheckSchemas(func(*Format) error { return nil })
	}
	assert.ErrorContains(t, check("avro"), "spec.source.rabbitmq.valueFormat: avro needs its schemas")
	for _, format := range []string{"json", "{type: avro, registry: {url: {envRef: REGISTRY}}}", "{type: avro, schemaFile: {envRef: FILE}}"} {
		assert.NoError(t, check(format), format)
	}
}
