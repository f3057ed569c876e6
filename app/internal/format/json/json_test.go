package json

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/format/jsontext"
	"sluice/app/internal/record"
)

const order = `{"id":9007199254740993,"customer":{"name":"Ada \"A\" Lovelace","city":"Zürich"},"total":19.90,"paid":true,"note":null,` +
	`"items":[{"sku":"book-1","count":2},{"sku":"pen-7","count":1e1}],"tags":[],"placed":"2022-02-09T20:40:00Z"}`

func TestTextSurvives(t *testing.T) {
	for text, want := range map[string]string{
		order:                               order,
		"\ufeff { \"a\" : [ 1 , -0 ] }\r\n": `{"a":[1,-0]}`,
		`{"a":1,"b":2,"\u0061":{"c":3}}`:    `{"a":{"c":3},"b":2}`,
		`"\ud83d\ude00\/\u0000"`:            `"😀/\u0000"`,
	} {
		v, err := Parse([]byte(text))
		require.NoError(t, err, text)
		assert.Equal(t, want, string(Append(nil, &v)))
	}
}

func TestALargeObjectKeepsTheLastOfEachName(t *testing.T) {
	text := "{"
	for i := range 300 {
		text += fmt.Sprintf(`"k%d":%d,`, i%200, i)
	}
	v, err := Parse([]byte(text + `"end":0}`))
	require.NoError(t, err)
	require.Len(t, v.Members, 201)
	assert.Equal(t, "k5=205", fmt.Sprintf("%s=%s", v.Members[5].Name, v.Members[5].Text))
}

func TestRefusals(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	_, err := Parse([]byte(nested(record.MaxDepth)))
	require.NoError(t, err)
	for text, want := range map[string]string{
		"": "a value is missing", `{oops`: "at byte 1 of 5", `[1,]`: "no value starts", `{"a":1}x`: "more text", `01`: "no value starts",
		"\"\xff\"": "not UTF-8", `"\ud83d"`: "surrogate", nested(record.MaxDepth + 1): "nested", "\x00\x00\x00\x00\x07\x02": "schema registry",
	} {
		_, err := Parse([]byte(text))
		assert.ErrorContains(t, err, want)
		assert.ErrorAs(t, err, new(*record.MalformedError))
	}
}

func TestKindsThatJSONLacks(t *testing.T) {
	for want, v := range map[string]record.Value{
		`"1969-12-31"`:                     {Kind: record.Date, Int: -1},
		`"01:00:00.000001"`:                {Kind: record.Time, Int: 3600e6 + 1},
		`"1969-12-31T23:59:59.999999007Z"`: {Kind: record.Timestamp, Int: -1, Nanos: 7},
		`"//4A"`:                           {Kind: record.Bytes, Text: []byte{0xff, 0xfe, 0}},
		`-0.50`:                            {Kind: record.Decimal, Text: []byte("-0.50")},
		`"-Infinity"`:                      {Kind: record.Float, Float: math.Inf(-1)},
		`2.0`:                              {Kind: record.Float, Float: 2},
		`0.1`:                              {Kind: record.Float, Float: float64(float32(0.1)), Type: &record.Type{Bits: 32}},
	} {
		assert.Equal(t, want, string(Append(nil, &v)))
	}
}

func roundTrip() func() {
	var d Decoder
	var memory record.Memory
	var v record.Value
	text, out := []byte(order), make([]byte, 0, len(order))
	return func() {
		memory.Reset()
		v, _ = d.Parse(text, &memory)
		out = Append(out[:0], &v)
	}
}

func TestARecordAllocatesNothing(t *testing.T) {
	assert.Zero(t, testing.AllocsPerRun(100, roundTrip()))
}

func BenchmarkRoundTrip(b *testing.B) {
	run := roundTrip()
	b.SetBytes(int64(len(order)))
	for b.Loop() {
		run()
	}
}

func FuzzParseAgreesWithTheStandardLibrary(f *testing.F) {
	f.Add([]byte(order))
	f.Add([]byte(`{"a":1,"a":[-1.5e+3,"\u00e9"]}`))
	standard := func(t *testing.T, text []byte) (v any) {
		d := stdjson.NewDecoder(bytes.NewReader(text))
		d.UseNumber()
		require.NoError(t, d.Decode(&v))
		return v
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		v, err := Parse(text)
		text = bytes.TrimPrefix(text, byteOrderMark)
		if err != nil {
			assert.True(t, !jsontext.Inspect(text, "").Valid || strings.Contains(err.Error(), "surrogate"), err)
			return
		}
		assert.True(t, stdjson.Valid(text))
		assert.Equal(t, standard(t, text), standard(t, Append(nil, &v)))
	})
}
