package jsontext

import (
	"bytes"
	"encoding/json"
	"flag"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const order = `{"id":"order-000123456","customer":"customer-04217","sku":"SKU-88213-XL","quantity":3,"price":129.95,` +
	`"currency":"EUR","paid":true,"createdAt":"2026-03-14T09:26:53.589Z","note":"leave at the door"}`

var texts = []string{
	order, ``, ` `, `{}`, ` [ ] `, `{ "a" : [ 1 , { } ] , "b":null }`, `{"a":1,}`, `[1,]`, `[1}`, `{"a":1]`, `{"a"}`, `{1:2}`,
	`1,2`, `]`, `}`, `[`, `{`, `{"a":`, `tru`, `true false`, `nul`, `-`, `-0`, `01`, `1.`, `.1`, `1e`, `1E+5`, `-1.5e-3`, `+1`,
	`"é😀"`, "\"\xff\"", "\"\xed\xa0\x80\"", "\"\xc3\"", "\"a\nb\"", "\"12345678\x1f2345678\"", `"\x"`, `"\u12g4"`, `"\u12`,
	`"\ud800"`, `"\ud83d\ude00\/\"\\"`, `"open`, "\uFEFF{}", "1\x00", `{"a\"":"}","b":[",",{"c":"]"}]}`,
}

// agreesWithStandard needs a text that is too short to pass MaxDepth.
func agreesWithStandard(t require.TestingT, text []byte) {
	facts := Inspect(text, "a")
	require.Equal(t, json.Valid(text) && utf8.Valid(text), facts.Valid, "%q", text)
	if !facts.Valid {
		require.Zero(t, facts)
		return
	}
	want, got := map[string]json.RawMessage{}, map[string]json.RawMessage{}
	if bytes.TrimSpace(text)[0] == '{' {
		require.NoError(t, json.Unmarshal(text, &want))
	}
	hasMember := false
	for quoted, value := range Members(text) {
		var name string
		require.NoError(t, json.Unmarshal(quoted, &name))
		if unquoted, ok := AppendUnquoted(nil, quoted); ok {
			require.Equal(t, name, string(unquoted))
		} else {
			require.Contains(t, name, "\uFFFD")
		}
		got[name], hasMember = value, hasMember || string(quoted) == `"a"`
	}
	require.Equal(t, want, got)
	require.Equal(t, hasMember, facts.HasMember)
}

func FuzzInspect(f *testing.F) {
	for _, text := range texts {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) { agreesWithStandard(t, text[:min(len(text), 2*MaxDepth)]) })
}

func TestEveryByteInEveryPlace(t *testing.T) {
	const text = `{"a":"0123456789abcdef","b":[-1.5e3,true,"\u00e9é"]}`
	for place := range len(text) {
		agreesWithStandard(t, []byte(text[:place]))
		for c := range 256 {
			changed := []byte(text)
			changed[place] = byte(c)
			agreesWithStandard(t, changed)
		}
	}
}

func TestDepthLimit(t *testing.T) {
	nested := func(depth int) []byte { return []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth)) }
	require.True(t, Inspect(nested(MaxDepth), "").Valid)
	require.False(t, Inspect(nested(MaxDepth+1), "").Valid)
	require.False(t, Inspect(nested(10_000_000), "").Valid)
}

func TestHugeExponent(t *testing.T) {
	for text, want := range map[string]bool{
		`1e308`: false, `1e9999`: false, `0.1e38`: false, `0e-400`: false, `-0.1e39`: false, `1e000000001`: false,
		`[0.1e39]`: true, `1e10000`: true, `1e-99999999999999999999`: true,
	} {
		require.Equal(t, Facts{Valid: true, HugeExponent: want}, Inspect([]byte(text), ""), text)
	}
}

func TestQuotingRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		quoted := AppendQuoted(nil, []byte(text))
		var decoded string
		require.NoError(t, json.Unmarshal(quoted, &decoded))
		require.Equal(t, text, decoded)
		unquoted, ok := AppendUnquoted(nil, quoted)
		require.True(t, ok)
		require.Equal(t, text, string(unquoted))
	})
}

func TestUnquotingSurrogates(t *testing.T) {
	text, ok := AppendUnquoted(nil, []byte(`"\ud83d\ude00"`))
	require.True(t, ok)
	require.Equal(t, "😀", string(text))
	for _, half := range []string{`"\ud83d"`, `"\ude00x"`, `"\ud83d\n"`} {
		_, ok := AppendUnquoted(nil, []byte(half))
		require.False(t, ok, half)
	}
}

func BenchmarkInspect(b *testing.B) {
	text := []byte(order)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		Inspect(text, "specversion")
	}
}

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	_ = flag.Set("rapid.checks", "1000")
	m.Run()
}
