package transform_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/format/avro"
	"sluice/app/internal/format/connectjson"
	"sluice/app/internal/format/schema"
	"sluice/app/internal/record"
	"sluice/app/internal/transform"
)

func TestSteps(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ steps, key, value, want string }{
		{`[keyToField: {field: primaryKey, delimiter: _}]`, `{"id":123,"timestamp":1644439200000}`, `{"data":"example"}`,
			`orders {"id":123,"timestamp":1644439200000} {"data":"example","primaryKey":"123_1644439200000"}`},
		{`[keyToField: {}]`, `{"a":{"b":1,"c":2},"n":null,"d":[3,"x-"]}`, `{}`, `orders {"a":{"b":1,"c":2},"n":null,"d":[3,"x-"]} {"kafkaKey":"1-2-3-x-"}`},
		{`[keyToField: {delimiter: ""}]`, `[1.50,true]`, `{"kafkaKey":0,"z":1}`, `orders [1.50,true] {"kafkaKey":"1.50true","z":1}`},
		{`[keyToField: {delimiter: " -> "}]`, `["",2]`, `{}`, `orders ["",2] {"kafkaKey":" -> 2"}`},
		{`[keyToField: {}]`, `"quoted"`, `{}`, `orders "quoted" {"kafkaKey":"quoted"}`},
		{`[keyToField: {}]`, `007`, `{}`, `orders 007 {"kafkaKey":"007"}`},
		{`[keyToField: {}]`, "\xff\xfe", `{}`, "orders \xff\xfe " + `{"kafkaKey":"//4="}`},
		{`[keyToField: {}]`, ``, `{}`, `orders  {"kafkaKey":""}`},
		{`[keyToField: {}]`, absent, `{}`, `orders <null> {"kafkaKey":null}`},
		{`[keyToField: {}]`, `k`, `[1]`, `bad: transforms[0].keyToField: needs an object, but got an array; put a hoist`},
		{`[keyToField: {}]`, `k`, `{oops`, `bad: transforms[0].keyToField: cannot read the value: not valid JSON`},

		{`[rename: {a: b, b: a}, select: [n, b, a]]`, `k`, `{"a":1.10,"x":0,"b":1e400,"n":9007199254740993}`, `orders k {"b":1.10,"a":1e400,"n":9007199254740993}`},
		{`[rename: {a: b, gone: c}]`, `k`, `{"a":1,"b":2,"c":3}`, `orders k {"b":1,"c":3}`},
		{`[{remove: [b], of: key}]`, `{"a":1,"b":2}`, `not JSON`, `orders {"a":1} not JSON`},
		{`[{mask: {fields: [card]}, at: "a.` + "`b.c`" + `"}]`, `k`, `{"a":{"b.c":{"card":"1","card":"2"}}}`, `orders k {"a":{"b.c":{"card":""}}}`},
		{`[{mask: {fields: [card]}, at: a}]`, `k`, `{"b":1}`, `orders k {"b":1}`},
		{`[{mask: {fields: [card]}, at: a}]`, `k`, `{"a":[{"card":"1"},null,{"card":"2"}]}`, `orders k {"a":[{"card":""},null,{"card":""}]}`},
		{`[{mask: {fields: [card]}, at: a.b}]`, `k`, `{"a":[{"b":{"card":"1"}},{}]}`, `orders k {"a":[{"b":{"card":""}},{}]}`},
		{`[valueToKey: {fields: [a]}, {remove: [x], at: a}]`, `k`, `{"a":{"x":1,"y":2}}`, `orders {"a":{"x":1,"y":2}} {"a":{"y":2}}`},
		{`[valueToKey: {fields: [id]}, {extract: {field: id}, of: key}]`, absent, `{"id":"x"}`, `orders x {"id":"x"}`},
		{`[flatten: {}]`, `k`, `{"a.b":1,"a":{"b":2}}`, `bad: transforms[0].flatten: two fields would be named "a.b"`},
		{`[cast: {to: string, fields: [a]}]`, `k`, `{"a":1.50}`, `orders k {"a":"1.50"}`},
		{`[cast: {to: float64}]`, `k`, `"NaN"`, `bad: transforms[0].cast: not a finite number`},
		{`[setSchema: {name: x}]`, `k`, `{}`, `bad: transforms[0].setSchema: needs a schema`},
		{`[fieldsToHeaders: {fields: [a, b, c], move: true}]`, `k`, `{"a":"","b":{"z":[1.0]}}`, `orders k {} a= b={"z":[1.0]} c=<null>`},

		{`[convertTime: {to: unix, precision: microseconds, format: "yyyy-MM-dd HH:mm:ss.SSSSSS"}]`, `k`, `"2022-02-09 20:40:00.123456"`, `orders k 1644439200123456`},
		{`[convertTime: {to: timestamp, format: yyyy-MM-dd}]`, `k`, `"2022-02-30"`, `bad: transforms[0].convertTime: the text does not match`},
		{`[convertTime: {to: timestamp, format: YYYY-MM-dd}]`, `k`, `"2022-02-03"`, `bad: transforms[0].convertTime: a format with Y`},
		{`[convertTime: {to: timestamp, precision: seconds}]`, `k`, `9223372036854775807`, `bad: transforms[0].convertTime: the time is out of range`},
		{`[convertTime: {to: timestamp, precision: nanoseconds}, filter: "value > timestamp('2022-02-09T20:40:00.123456Z')"]`, `k`, `1644439200123456789`,
			`orders k "2022-02-09T20:40:00.123456789Z"`},
		{`[convertTime: {to: timestamp}]`, `k`, `1644439200001`, `orders k "2022-02-09T20:40:00.001Z"`},

		{`[route: {to: "eu.$source-$time"}, insert: {field: t, from: source}]`, `k`, `{}`, `eu.orders-20220209 k {"t":"eu.orders-20220209"}`},
		{`[route: {expression: 'source + "." + value.region.lowerAscii()'}]`, `k`, `{ "region": "EU" }`, `orders.eu k { "region": "EU" }`},
		{`[route: {expression: value.region}]`, `k`, `{"region":"a b"}`, `bad: routed to "a b", which is no topic`},
		{`[route: {expression: value.region}]`, `k`, `{"region":1}`, `bad: transforms[0].route: the expression failed: "it gave int"`},
		{`[route: {expression: value.region}]`, `k`, absent, `bad: transforms[0].route: the expression failed`},

		{`[filter: "value.n == 9007199254740993"]`, `k`, `{"n":9007199254740992}`, `discarded`},
		{`[filter: "value.n > 1 && value.l.exists(x, x.ok) && !has(value.no) && value.o == {'a': 1}"]`, `k`, `{"n":1.5,"l":[{"ok":true}],"o":{"a":1}}`,
			`orders k {"n":1.5,"l":[{"ok":true}],"o":{"a":1}}`},
		{`[filter: "key == 'k' && partition == 3 && offset == 7 && timestamp.getFullYear() == 2022"]`, `k`, `not JSON`, `orders k not JSON`},
		{`[addHeader: {name: h, value: v}, filter: "headers.h == 'v' && headers.all(n, n == 'h')"]`, `k`, ``, `orders k  h=v`},
		{`[filter: "value.n > 1"]`, `k`, `{}`, `bad: transforms[0].filter: the expression failed: "no such key: n"; test for a field with has(`},
		{`[filter: "value.n > 1"]`, `k`, `{oops`, `bad: transforms[0].filter: cannot read the value`},
		{`[filter: "value.n > 1"]`, `k`, absent, `orders k <null>`},
		{`[filter: "has(value.n) && value.n > 1"]`, `k`, absent, `orders k <null>`},
		{`[filter: "value.?n.orValue(0) > 1"]`, `k`, absent, `orders k <null>`},
		{`[filter: "value != null"]`, `k`, absent, `discarded`},
		{`[filter: "value != null && value.n > 1"]`, `k`, absent, `discarded`},
		{`[filter: "key == 'other' && value.n > 1"]`, `k`, absent, `discarded`},
		{`[filter: "key.id > 1"]`, `{}`, absent, `bad: transforms[0].filter: the expression failed`},
		{`[{discard: true, when: {tombstone: false}}]`, `k`, ``, `discarded`},
		{`[{discard: true, when: {source: "ord.*"}, unless: {expression: "key == 'k'"}}]`, `k`, `1`, `orders k 1`},
	} {
		got := outcome(apply(t, compile(t, c.steps).NewChain(defaults()), order(c.key, c.value)))
		if strings.HasPrefix(c.want, "bad: ") {
			got = got[:min(len(got), len(c.want))]
		}
		assert.Equal(t, c.want, got, "%s on %s %s", c.steps, c.key, c.value)
	}
}

var fieldSteps = []string{
	`rename: {a: b}`, `select: [a]`, `remove: [a]`, `insert: {field: f, from: offset}`, `mask: {fields: [a], replacement: x}`,
	`cast: {to: int32, fields: [a]}`, `convertTime: {to: date, field: a}`, `flatten: {}`, `extract: {path: a.b}`, `hoist: a`,
	`fieldsToHeaders: {fields: [a], move: true}`,
}

func TestNullsPassEveryStep(t *testing.T) {
	t.Parallel()
	for _, step := range append([]string{`keyToField: {}`, `valueToKey: {fields: [a]}`, `setSchema: {name: x}`}, fieldSteps...) {
		chain := compile(t, "[{"+step+"}]").NewChain(defaults())
		assert.Equal(t, "orders k <null>", outcome(apply(t, chain, order("k", absent))), step)
		assert.Equal(t, "orders k null", outcome(apply(t, chain, order("k", "null"))), step)
	}
	for _, step := range fieldSteps {
		chain := compile(t, "[{"+step+"}, {"+step+", of: key}]").NewChain(defaults())
		assert.NotContains(t, outcome(apply(t, chain, order(absent, `{"a":null}`))), "bad:", step)
	}
}

func TestExpressionsSeeTheEventsAttributes(t *testing.T) {
	t.Parallel()
	chain := compile(t, `[filter: "event.?type.orValue('') == 'shop.paid'"]`).NewChain(defaults())
	paid := order("k", "{}")
	assert.Equal(t, "discarded", outcome(apply(t, chain, paid)))
	paid.Attributes = []record.Header{{Key: []byte("type"), Value: []byte("shop.paid")}}
	assert.Equal(t, "orders k {}", outcome(apply(t, chain, paid)))
	paid.Attributes, paid.Headers = nil, []record.Header{{Key: []byte("ce_type"), Value: []byte("shop.paid")}}
	assert.Equal(t, "orders k {} ce_type=shop.paid", outcome(apply(t, chain, paid)))
}

func TestNowIsTheClockInMilliseconds(t *testing.T) {
	t.Parallel()
	chain := compile(t, `[insert: {field: at, from: now}, extract: {field: at}]`).NewChain(defaults())
	before := time.Now().UnixMilli()
	got, err := strconv.ParseInt(string(apply(t, chain, order("k", "{}")).Records()[0].Value), 10, 64)
	require.NoError(t, err)
	assert.True(t, before <= got && got <= time.Now().UnixMilli(), got)
}

func TestWorkOnOneRecordIsBounded(t *testing.T) {
	t.Parallel()
	long := `{"text":"` + strings.Repeat("x", 1<<20) + `","list":[` + strings.Repeat("1,", 100_000) + "1]}"
	for expression, want := range map[string]string{
		"value.list.all(a, a == 1)":                  "orders k {",
		"value.list.all(a, value.list.all(b, true))": "cost limit",
		"value.list.all(a, value.text != '')":        "cost limit",
	} {
		got := outcome(apply(t, compile(t, `[filter: "`+expression+`"]`).NewChain(defaults()), order("k", long)))
		assert.Contains(t, got[:100], want, expression)
	}

	var leaves []string
	for i := range 200 {
		leaves = append(leaves, fmt.Sprintf(`"%d":0`, i))
	}
	wide := fmt.Sprintf(`{"%s":{%s}}`, strings.Repeat("n", 100_000), strings.Join(leaves, ","))
	assert.Contains(t, outcome(apply(t, compile(t, `[flatten: {}]`).NewChain(defaults()), order("k", wide))), "over 16 MiB")
}

func TestTombstoneStandInCarriesTheKeyField(t *testing.T) {
	t.Parallel()
	options := defaults()
	options.SinkTakesValues = true
	for _, steps := range []string{
		`[keyToField: {}, rename: {kafkaKey: id}, cast: {to: int64, fields: [id]}, select: [id, name]]`,
		`[cast: {to: string}, hoist: text, keyToField: {field: id}, cast: {to: int64, fields: [id]}]`,
		`[extract: {field: after}, keyToField: {field: id}, setSchema: {name: x}, cast: {to: int64, fields: [id]}]`,
	} {
		r := apply(t, compile(t, steps).NewChain(options), order("42", absent)).Records()[0]
		require.NoError(t, r.Fault, steps)
		assert.Nil(t, r.Value)
		assert.Equal(t, []record.Member{{Name: []byte("id"), Value: record.Value{Kind: record.Int, Int: 42}}}, r.Decoded.Value.Members, steps)
	}
}

func TestATombstonesKeyIsConvertedAsTheKeyField(t *testing.T) {
	t.Parallel()
	options := defaults()
	options.SinkTakesValues, options.DeletesBy = true, []string{"id"}
	chain := func(steps string) *transform.Chain { return compile(t, steps).NewChain(options) }
	for _, c := range []struct{ steps, key, value string }{
		{`[cast: {to: int32, fields: [other, id]}]`, `{"id":"7"}`, `{"id":"7"}`},
		{`[cast: {to: string, fields: [id]}]`, `{"id":7}`, `{"id":7}`},
		{`[cast: {to: int64, fields: [id]}]`, `007`, `{"id":"007"}`},
		{`[cast: {to: int64, fields: [n]}, cast: {to: string, fields: [n]}, rename: {n: id}]`, `007`, `{"n":"007"}`},
		{`[{cast: {to: int64, fields: [id]}, at: after}, extract: {field: after}, select: [id]]`, `{"id":"7"}`, `{"after":{"id":"7"}}`},
		{`[cast: {to: int64}, hoist: id]`, `7`, `"7"`},
		{`[convertTime: {field: id, to: timestamp}]`, `1644439200000`, `{"id":1644439200000}`},
		{`[convertTime: {field: id, to: date, format: yyyyMMdd}]`, `20220209`, `{"id":"20220209"}`},
		{`[mask: {fields: [id], replacement: x}]`, `a`, `{"id":"a"}`},
		{`[cast: {to: int64, fields: [id]}, keyToField: {field: id}]`, `a`, `{"id":"1"}`},
	} {
		got := apply(t, chain(c.steps), order(c.key, c.value), order(c.key, absent)).Records()
		require.NoError(t, errors.Join(got[0].Fault, got[1].Fault), c.steps)
		assert.Equal(t, got[0].Decoded.Value.Field("id"), got[1].Decoded.Value.Field("id"), c.steps)
	}
	// Here the sink must take the key as it is.
	for _, steps := range []string{
		`[{cast: {to: string, fields: [id]}, at: buyer}]`,
		`[cast: {to: string, fields: [id]}, rename: {id: old}]`,
		`[{cast: {to: string, fields: [id]}, when: {source: other}}]`,
		`[cast: {to: string, fields: [id]}, {cast: {to: string, fields: [id]}, of: key}]`,
	} {
		assert.Empty(t, apply(t, chain(steps), order(`{"id":7}`, absent)).Records()[0].Decoded.Value.Members, steps)
	}
	assert.Contains(t, outcome(apply(t, chain(`[cast: {to: int64, fields: [id]}]`), order("a", absent))), `cannot be converted as the field "id" is`)
}

func TestAConvertedTimeKeepsItsPrecisionInADerivedSchema(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ settings, schema, body, want string }{
		{`precision: seconds`, `"int64"`, `1644439200`, `"timestamp-millis"`},
		{`precision: microseconds`, `"int64"`, `1644439200123456`, `"timestamp-micros"`},
		{`precision: nanoseconds`, `"int64"`, `1644439200123456789`, `"timestamp-nanos"`},
		{`format: "yyyy-MM-dd HH:mm:ss.SSSSSS"`, `"string"`, `"2022-02-09 20:40:00.123456"`, `"timestamp-micros"`},
	} {
		options := defaults()
		options.SinkTakesValues, options.Value.Decoder = true, connectjson.NewDecoder(connectjson.Options{Envelope: true})
		chain := compile(t, `[convertTime: {to: timestamp, `+c.settings+`}]`).NewChain(options)
		r := apply(t, chain, order("k", `{"schema":{"type":`+c.schema+`},"payload":`+c.body+`}`)).Records()[0]
		require.NoError(t, r.Fault, c)
		derived, err := avro.Language.Derive(r.Decoded.Value.Type, nil)
		require.NoError(t, err)
		assert.Contains(t, derived, c.want)
	}
}

func TestMaskedFieldsStillFitTheirAvroSchema(t *testing.T) {
	t.Parallel()
	parsed, err := avro.Language.Parse(&schema.Source{Text: `{"type": "record", "name": "Card", "fields": [
		{"name": "brand", "type": {"type": "enum", "name": "Brand", "symbols": ["OTHER", "VISA"]}},
		{"name": "pin", "type": {"type": "fixed", "name": "Pin", "size": 2}}]}`})
	require.NoError(t, err)
	options, codec := defaults(), schema.Bare{Language: avro.Language, Schema: parsed}
	options.Value.Decoder, options.Value.Encoder = codec, codec
	chain := compile(t, `[mask: {fields: [brand, pin]}]`).NewChain(options)
	assert.Equal(t, "orders k \x00\x00\x00", outcome(apply(t, chain, order("k", "\x0242"))))
}
