package avro

import (
	"encoding/binary"
	"math/big"
	"strings"
	"testing"
	"time"

	hamba "github.com/hamba/avro/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/format/json"
	"sluice/app/internal/format/schema"
	"sluice/app/internal/format/shape"
	"sluice/app/internal/record"
)

const everything = `{"type":"record","name":"All","namespace":"shop","fields":[
	{"name":"id","type":"long"},{"name":"small","type":"int","default":7},{"name":"ok","type":"boolean"},
	{"name":"f","type":"float"},{"name":"d","type":"double"},{"name":"raw","type":"bytes"},
	{"name":"state","type":{"type":"enum","name":"State","symbols":["NEW","PAID"]},"default":"NEW"},
	{"name":"before","type":["null","State"],"default":null},
	{"name":"hash","type":{"type":"fixed","name":"Hash","namespace":"other","size":2}},
	{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":6,"scale":2}},
	{"name":"debt","type":{"type":"fixed","name":"Debt","size":4,"logicalType":"decimal","precision":6,"scale":2}},
	{"name":"day","type":{"type":"int","logicalType":"date"}},
	{"name":"at","type":{"type":"long","logicalType":"time-micros"}},
	{"name":"when","type":{"type":"long","logicalType":"timestamp-millis"}},
	{"name":"tags","type":{"type":"array","items":"string"},"default":[]},
	{"name":"counts","type":{"type":"map","values":"int"}},
	{"name":"either","type":["int","string","null"]},
	{"name":"next","type":["null",{"type":"record","name":"Link","fields":[{"name":"n","type":"int"},{"name":"next","type":["null","Link"]}]}]}]}`

const everythingAsJSON = `{"id":9007199254740993,"small":-5,"ok":true,"f":0.1,"d":2.5,"raw":"//4A","state":"PAID","before":"NEW","hash":"AQI=",` +
	`"price":19.90,"debt":-1.29,"day":"1969-12-31","at":"01:00:00.000001","when":"2022-02-09T20:40:00.123Z","tags":["a","é"],"counts":{"x":1},` +
	`"either":"text","next":{"n":1,"next":{"n":2,"next":null}}}`

// writtenByHamba comes from an implementation that shares nothing with this one.
func writtenByHamba(t testing.TB) []byte {
	type object = map[string]any
	data, err := hamba.Config{DisableBlockSizeHeader: true}.Freeze().Marshal(hamba.MustParse(everything), object{
		"id": int64(9007199254740993), "small": -5, "ok": true, "f": float32(0.1), "d": 2.5, "raw": []byte{0xff, 0xfe, 0},
		"state": "PAID", "before": object{"shop.State": "NEW"}, "hash": [2]byte{1, 2}, "price": big.NewRat(199, 10), "debt": big.NewRat(-129, 100),
		"day": time.Unix(-86400, 0), "at": time.Hour + time.Microsecond, "when": time.UnixMilli(1644439200123),
		"tags": []string{"a", "é"}, "counts": map[string]int{"x": 1}, "either": "text",
		"next": object{"shop.Link": object{"n": 1, "next": object{"shop.Link": object{"n": 2, "next": nil}}}},
	})
	require.NoError(t, err)
	return data
}

func mustParse(t testing.TB, text string) schema.Schema {
	s, err := parse(&schema.Source{Text: text})
	require.NoError(t, err, text)
	return s
}

func write(t *testing.T, s schema.Schema, text string) ([]byte, error) {
	v, err := json.Parse([]byte(text))
	require.NoError(t, err)
	return s.Append(nil, &v)
}

func TestEveryTypeAgreesWithHamba(t *testing.T) {
	s, data := mustParse(t, everything), writtenByHamba(t)
	v, err := s.Decode(data, new(record.Memory))
	require.NoError(t, err)
	assert.Equal(t, everythingAsJSON, string(json.Append(nil, &v)))
	assert.True(t, s.Describes(&v))
	assert.EqualValues(t, 7, v.Members[1].Type.Default.Int)

	again, err := s.Append(nil, &v)
	require.NoError(t, err)
	assert.Equal(t, data, again)
	coerced, err := write(t, s, everythingAsJSON)
	require.NoError(t, err)
	assert.Equal(t, data, coerced)
}

func TestADerivedSchemaKeepsEveryType(t *testing.T) {
	s := mustParse(t, everything)
	v, err := s.Decode(writtenByHamba(t), new(record.Memory))
	require.NoError(t, err)
	v.Members[0].Name = []byte("order-id")
	assert.False(t, s.Describes(&v))
	text, err := derive(shape.Of(&v), nil)
	require.NoError(t, err)

	want := strings.NewReplacer(`"name":"id"`, `"name":"order_id"`, `["int","string","null"]`, `["null","int","string"]`).Replace(everything)
	derived, err := hamba.ParseWithCache(text, "", &hamba.SchemaCache{})
	require.NoError(t, err)
	assert.Equal(t, hamba.MustParse(want).String(), derived.String())
	assert.Equal(t, 7, derived.(*hamba.RecordSchema).Fields()[1].Default())
	_, err = mustParse(t, text).Append(nil, &v)
	assert.NoError(t, err)
}

func TestDecoding(t *testing.T) {
	for _, c := range [][3]string{
		{`{"type":"array","items":"int"}`, "\x03\x04\x02\x04\x02\x06\x00", `[1,2,3]`}, // a block with its size, then one without
		{`{"type":"long","logicalType":"timestamp-nanos"}`, "\x01", `"1969-12-31T23:59:59.999999999Z"`},
		{`{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}`, "0123456789abcdef", `"30313233-3435-3637-3839-616263646566"`},
		{`{"type":"int","logicalType":"unheard-of"}`, "\x02", `1`},
	} {
		v, err := mustParse(t, c[0]).Decode([]byte(c[1]), new(record.Memory))
		require.NoError(t, err, c[0])
		assert.Equal(t, c[2], string(json.Append(nil, &v)))
	}
}

func TestBadBytes(t *testing.T) {
	for _, c := range [][3]string{
		{`"string"`, "\x02\xff", "not UTF-8"}, {`"string"`, "\x08a", "ends too early"}, {`"int"`, "\x02\x02", "goes on after"},
		{`["null","int"]`, "\x04", "cannot have"},
		{`{"type":"array","items":"null"}`, string(binary.AppendVarint(nil, 1<<40)), "expands"},
		{`{"type":"record","name":"R","fields":[{"name":"r","type":["null","R"]}]}`, strings.Repeat("\x02", 9999), "nested"},
	} {
		_, err := mustParse(t, c[0]).Decode([]byte(c[1]), new(record.Memory))
		assert.ErrorContains(t, err, c[2])
		assert.ErrorAs(t, err, new(*record.MalformedError))
	}
}

func TestValuesThatDoNotFit(t *testing.T) {
	s := mustParse(t, everything)
	for _, c := range [][3]string{
		{`"small":-5`, `"small":2147483648`, `"small" is out of range`}, {`"n":2`, `"n":"2"`, `"next.next.n" is a string`},
		{`19.90`, `19.999`, "2 digits after the point"}, {`19.90`, `12345.00`, "6 digits"}, {`"PAID"`, `"LOST"`, "symbols"},
		{`"ok":true,`, ``, `"ok" is missing`}, {`"ok":true`, `"ok":true,"more":1`, `"more" is not in the schema`}, {`"AQI="`, `"AQ=="`, "wants 2"},
	} {
		_, err := write(t, s, strings.Replace(everythingAsJSON, c[0], c[1], 1))
		assert.ErrorContains(t, err, c[2])
	}
	data, err := write(t, s, strings.Replace(everythingAsJSON, `"small":-5,`, "", 1))
	require.NoError(t, err)
	v, err := s.Decode(data, new(record.Memory))
	require.NoError(t, err)
	assert.EqualValues(t, 7, v.Members[1].Int, "the default")
}

func TestNestedUnionsOfLikeRecordsEnd(t *testing.T) {
	s := mustParse(t, `{"type":"record","name":"A","fields":[{"name":"x","type":["A",{"type":"record","name":"B","fields":[{"name":"x","type":["A","B"]}]}]}]}`)
	_, err := write(t, s, strings.Repeat(`{"x":`, 100)+"1"+strings.Repeat("}", 100))
	assert.ErrorAs(t, err, new(*record.MalformedError))
}

func FuzzDecode(f *testing.F) {
	s := mustParse(f, everything)
	f.Add(writtenByHamba(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := s.Decode(data, new(record.Memory))
		if err != nil {
			require.ErrorAs(t, err, new(*record.MalformedError))
			return
		}
		if data, err = s.Append(nil, &v); err != nil {
			require.ErrorContains(t, err, "digits that the schema allows")
			return
		}
		again, err := s.Decode(data, new(record.Memory))
		require.NoError(t, err)
		assert.Equal(t, json.Append(nil, &v), json.Append(nil, &again))
	})
}
