package mongodb

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/app/internal/config"
	"sluice/app/internal/format/json"
	"sluice/app/internal/record"
)

func encode(v record.Value) (bson.Raw, error) {
	encoded, _, err := appendValue(nil, &record.Value{Kind: record.Object, Members: []record.Member{{Name: []byte("v"), Value: v}}}, 0)
	return encoded, err
}

func parse(text string) record.Value { return must(json.Parse([]byte(text))) }

func TestTypes(t *testing.T) {
	for want, v := range map[string]record.Value{
		`{"$numberLong":"9007199254740993"}`:           parse(`9007199254740993`),
		`{"$numberLong":"-9223372036854775808"}`:       parse(`-9223372036854775808`),
		`{"$numberDecimal":"18446744073709551615"}`:    parse(`18446744073709551615`),
		`{"$numberDouble":"12.5"}`:                     parse(`12.50`),
		`{"$numberDecimal":"1234567890123456.789"}`:    parse(`1234567890123456.789`),
		`{"$numberDouble":"0.30000000000000004"}`:      parse(`0.300000000000000040000`),
		`{"$numberDouble":"0.1111111111111111"}`:       parse("0." + strings.Repeat("1", 35)),
		`{"$numberDecimal":"1E-400"}`:                  parse(`1e-400`),
		`{"$numberDecimal":"1E+999"}`:                  parse(`1e999`),
		`[null,true,{"a":"\u0000é"},[]]`:               parse(`[null,true,{"a":"\u0000é"},[]]`),
		`{"$numberInt":"-7"}`:                          {Kind: record.Int, Int: -7, Type: &record.Type{Bits: 16}},
		`{"$numberLong":"7"}`:                          {Kind: record.Int, Int: 7, Type: &record.Type{Bits: 64}},
		`{"$numberLong":"4294967295"}`:                 {Kind: record.Int, Int: math.MaxUint32, Type: &record.Type{Bits: 32}},
		`{"$numberDouble":"NaN"}`:                      {Kind: record.Float, Float: math.NaN()},
		`{"$numberDecimal":"-12.50"}`:                  {Kind: record.Decimal, Text: []byte("-12.50")},
		`{"$binary":{"base64":"//4=","subType":"00"}}`: {Kind: record.Bytes, Text: []byte{0xff, 0xfe}},
		`{"$date":{"$numberLong":"172800000"}}`:        {Kind: record.Date, Int: 2},
		`{"$date":{"$numberLong":"3600000"}}`:          {Kind: record.Time, Int: 3_600_000_000},
		`{"$date":{"$numberLong":"-2"}}`:               {Kind: record.Timestamp, Int: -1001},
	} {
		require.Equal(t, `{"v":`+want+`}`, string(must(bson.MarshalExtJSON(must(encode(v)), true, false))))
	}
	for text, cause := range map[string]string{
		strings.Repeat("7", 35): "34 digits",
		`{"a\u0000":1}`:         "NUL",
		strings.Repeat("[", maxDepth) + strings.Repeat("]", maxDepth): "nested over 100",
	} {
		_, err := encode(parse(text))
		require.ErrorContains(t, err, cause)
	}
}

func TestKeysThatMongoDBHoldsEqualAreAlike(t *testing.T) {
	ten := parse(`10`)
	for _, v := range []record.Value{parse(`10.0`), parse(`1e1`), parse(`"10"`), {Kind: record.Int, Int: 10}, {Kind: record.Decimal, Text: []byte("10.00")}} {
		require.Equal(t, likeness(&ten), likeness(&v))
	}
	require.Equal(t, likeness(new(parse(`{"a":0}`))), likeness(new(parse(`{"a":-0.0}`))))
	require.NotEqual(t, likeness(&ten), likeness(new(parse(`11`))))
	require.NotEqual(t, likeness(new(parse(`"1-a"`))), likeness(new(parse(`"1-b"`))))
}

func FuzzEncode(f *testing.F) {
	f.Add(`{"a":[1,2.5,"x",null,{"b":1e400}],"$c":18446744073709551616}`)
	f.Fuzz(func(t *testing.T, text string) {
		v, err := json.Parse([]byte(text))
		if err != nil {
			return
		}
		if encoded, err := encode(v); err == nil {
			require.NoError(t, bson.Unmarshal(encoded, new(bson.D)))
		}
	})
}

func TestGatheringAllocatesNothing(t *testing.T) {
	s := &Sink{settings: &config.MongoDB{Keys: []string{"id"}}, statements: statements{keys: []string{"id"}, merge: true}}
	batch, to := records(`{"id":"a","n":12,"total":12.5,"tags":["x",{"y":null}]}`), &collection{name: "orders"}
	require.Zero(t, testing.AllocsPerRun(10, func() { must(s.gather(to, batch, 0)) }))
}
