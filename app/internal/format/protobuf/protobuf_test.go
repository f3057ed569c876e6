package protobuf

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"sluice/app/internal/format/json"
	"sluice/app/internal/format/schema"
	"sluice/app/internal/format/shape"
	"sluice/app/internal/record"
)

const everything = `syntax = "proto3"; package shop;
	import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto"; import "google/protobuf/struct.proto";
	import "google/type/date.proto"; import "google/type/timeofday.proto"; import "confluent/type/decimal.proto"; import "confluent/meta.proto";
	message All {
		sint64 id = 1; uint64 big = 2; optional string note = 3; string empty = 4; bytes raw = 5; float f = 6;
		repeated State states = 7; map<int32, Line> lines = 8; oneof pay { string card = 9; bool cash = 10; }
		google.protobuf.Timestamp when = 11; google.type.Date day = 12; google.type.TimeOfDay at = 13;
		confluent.type.Decimal price = 14 [(confluent.field_meta) = {params: [{key: "scale", value: "2"}]}];
		google.protobuf.Int32Value zero = 15; google.protobuf.Struct extra = 16; All parent = 20;
		message Line { string sku_code = 1; }
	}
	enum State { NEW = 0; PAID = 1; }
	message Other { int32 n = 1; }`

const everythingAsText = `id: -9007199254740993 big: 18446744073709551615 raw: "\xff" f: 0.1 states: [PAID, 7]
	lines {key: 2 value {sku_code: "b"}} lines {key: 1 value {}} cash: false when {seconds: -1 nanos: 7} day {year: 1969 month: 12 day: 31}
	at {hours: 1 nanos: 1000} price {value: "\xff\x7f" precision: 3 scale: 2} zero {}
	extra {fields {key: "a" value {list_value {values {number_value: 1} values {null_value: NULL_VALUE} values {struct_value {}}}}}}`

const everythingAsJSON = `{"id":-9007199254740993,"big":18446744073709551615,"note":null,"empty":"","raw":"/w==","f":0.1,"states":["PAID","7"],` +
	`"lines":{"1":{"sku_code":""},"2":{"sku_code":"b"}},"card":null,"cash":false,"when":"1969-12-31T23:59:59.000000007Z","day":"1969-12-31",` +
	`"at":"01:00:00.000001","price":-1.29,"zero":0,"extra":{"a":[1,null,{}]},"parent":null}`

var marshal = proto.MarshalOptions{Deterministic: true}

func mustParse(t testing.TB, text string) *message {
	s, err := parse(&schema.Source{Text: text})
	require.NoError(t, err, text)
	return s.(*message)
}

func sample(t testing.TB) (*message, []byte) {
	s := mustParse(t, everything)
	m := dynamicpb.NewMessage(s.descriptor)
	require.NoError(t, prototext.Unmarshal([]byte(everythingAsText), m))
	data, err := marshal.Marshal(m)
	require.NoError(t, err)
	return s, data
}

func TestEveryType(t *testing.T) {
	s, data := sample(t)
	v, err := s.Decode(data, new(record.Memory))
	require.NoError(t, err)
	assert.Equal(t, everythingAsJSON, string(json.Append(nil, &v)))
	assert.True(t, s.Describes(&v))
	assert.Equal(t, 2, v.Members[13].Type.Scale)

	loose, err := json.Parse([]byte(strings.ReplaceAll(everythingAsJSON, "sku_code", "skuCode")))
	require.NoError(t, err)
	for _, v := range []record.Value{v, loose} {
		again, err := s.Append(nil, &v)
		require.NoError(t, err)
		assert.Equal(t, data, again)
	}
}

func TestADerivedSchemaKeepsNumbersAndValues(t *testing.T) {
	s, data := sample(t)
	v, err := s.Decode(data, new(record.Memory))
	require.NoError(t, err)
	v.Members[0].Name = []byte("order")
	text, err := derive(shape.Of(&v), nil)
	require.NoError(t, err)
	for _, want := range []string{"sint64 order = 17;", "uint64 big = 2;", "reserved 1;", "map<int32, .shop.Line> lines = 8;", "repeated string states = 18;"} {
		assert.Contains(t, text, want)
	}
	derived := mustParse(t, text)
	data, err = derived.Append(nil, &v)
	require.NoError(t, err)
	back, err := derived.Decode(data, new(record.Memory))
	require.NoError(t, err)
	assert.Equal(t, string(json.Append(nil, &v)), string(json.Append(nil, &back)))
}

func TestMessageIndexes(t *testing.T) {
	const spelledOut = `syntax = "proto3"; message A { repeated MEntry m = 1;
		message MEntry { option map_entry = true; string key = 1; int32 value = 2; } message B {} }`
	for _, c := range [][3]string{
		{everything, "All", "\x00"}, {everything, "shop.Other", "\x02\x02"}, {everything, "All.Line", "\x04\x00\x00"}, {spelledOut, "A.B", "\x04\x00\x02"},
	} {
		s := mustParse(t, c[0])
		named, err := s.Named(c[1])
		require.NoError(t, err)
		assert.Equal(t, c[2], string(named.(*message).AppendIndex(nil)))
		found, rest, err := s.ReadIndex([]byte(c[2] + "rest"))
		require.NoError(t, err)
		assert.Same(t, named, found)
		assert.Equal(t, "rest", string(rest))
	}
	assert.True(t, mustParse(t, spelledOut).fields[0].descriptor.IsMap())
	for _, data := range []string{"", "\x02\x04", "\x01", "\xfe\xff\xff\xff\x0f"} {
		_, _, err := mustParse(t, everything).ReadIndex([]byte(data))
		assert.ErrorIs(t, err, errIndex)
	}
}

func TestRefusals(t *testing.T) {
	s := mustParse(t, everything)
	for text, want := range map[string]string{
		`{"card":"1","cash":true}`: "share a oneof", `{"states":["LOST"]}`: "symbols", `{"big":-1}`: "out of range", `{"states":[null]}`: "symbols",
		`{"lines":{"x":{}}}`: "has a key", `{"extra":{"n":9007199254740993}}`: "exactly", `{"more":1}`: "not in the schema", `[1]`: "wants an object",
	} {
		v, err := json.Parse([]byte(text))
		require.NoError(t, err)
		_, err = s.Append(nil, &v)
		assert.ErrorContains(t, err, want)
	}
	_, err := s.Decode([]byte("\xf8\x01\x01"), new(record.Memory))
	assert.ErrorContains(t, err, "field number 31")
	_, err = parse(&schema.Source{Text: `syntax = "proto3"; import "protobuf_test.go"; message A {}`})
	assert.ErrorContains(t, err, "neither a reference", "no file is read")
}

func FuzzDecode(f *testing.F) {
	s, data := sample(f)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := s.Decode(data, new(record.Memory))
		if err != nil {
			require.ErrorAs(t, err, new(*record.MalformedError))
			return
		}
		_, err = json.Parse(json.Append(nil, &v))
		assert.NoError(t, err)
	})
}
