package cloudevent

import (
	"bytes"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/record"
)

var update = flag.Bool("update", false, "rewrite testdata/records.golden")

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	_ = flag.Set("rapid.checks", "3000")
	m.Run()
}

var orders = &record.Origin{Name: "orders", URI: "/rabbitmq/orders", EventType: "message"}

func newRecord(body []byte) *record.Record {
	return &record.Record{Origin: orders, Offset: 42, Stamp: []byte("mmq4x1-9f3a"), Time: 1773480413089, Value: body}
}

type example struct {
	Name                string
	Key, Body, Hex      *string
	ContentType         string `yaml:"contentType"`
	Headers, Attributes [][]string
	Extensions          bool
}

func examples(t testing.TB) (all []example) {
	content, err := os.ReadFile("testdata/records.yaml")
	require.NoError(t, err)
	require.NoError(t, yaml.UnmarshalWithOptions(content, &all, yaml.Strict()))
	return all
}

func toHeaders(pairs [][]string) (headers []record.Header) {
	for _, pair := range pairs {
		header := record.Header{Key: []byte(pair[0])}
		if len(pair) > 1 {
			header.Value = []byte(pair[1])
		}
		headers = append(headers, header)
	}
	return headers
}

func (e example) record(t testing.TB) *record.Record {
	r := newRecord(nil)
	r.ContentType, r.Headers, r.Attributes = []byte(e.ContentType), toHeaders(e.Headers), toHeaders(e.Attributes)
	if e.Key != nil {
		r.Key = []byte(*e.Key)
	}
	if e.Body != nil {
		r.Value = []byte(*e.Body)
	}
	if e.Hex != nil {
		var err error
		r.Value, err = hex.DecodeString(*e.Hex)
		require.NoError(t, err)
	}
	return r
}

func show(text []byte) string {
	switch {
	case text == nil:
		return "(null)"
	case isName(text):
		return string(text)
	}
	return fmt.Sprintf("%q", text)
}

func TestGolden(t *testing.T) {
	var got bytes.Buffer
	for _, e := range examples(t) {
		fmt.Fprintf(&got, "# %s\n", e.Name)
		for mode, name := range []string{Structured: "structured", Binary: "binary", Raw: "raw"} {
			value, headers, err := NewEncoder(Options{Mode: Mode(mode), HeaderExtensions: e.Extensions}).Encode(e.record(t))
			require.NoError(t, err)
			fmt.Fprintf(&got, "%s: %s\n", name, show(value))
			for _, header := range headers {
				fmt.Fprintf(&got, "  %s: %s\n", header.Key, show(header.Value))
			}
		}
		got.WriteByte('\n')
		requireSound(t, e.record(t))
	}
	if *update {
		require.NoError(t, os.WriteFile("testdata/records.golden", got.Bytes(), 0o600))
	}
	want, err := os.ReadFile("testdata/records.golden")
	require.NoError(t, err)
	require.Equal(t, string(want), got.String())
}

func TestCachesFollowTheRecord(t *testing.T) {
	for _, mode := range []Mode{Structured, Binary} {
		encoder := NewEncoder(Options{Mode: mode})
		for i, millis := range []int64{0, 999, 1000, 1773480413089, 1773480413900, 5, 253402300799999} {
			r := newRecord([]byte("1"))
			r.Origin, r.Time, r.Offset = &record.Origin{URI: fmt.Sprint("/s", i), EventType: fmt.Sprint("t", i)}, millis, 1<<63-1
			got := readWithSDK(t, encoder, r)
			require.Equal(t, time.UnixMilli(millis).UTC(), got.Time())
			require.Equal(t, r.Origin.URI, got.Source())
			require.Equal(t, r.Origin.EventType, got.Type())
			require.Equal(t, "09223372036854775807", got.Extensions()["sequence"])
		}
		for _, millis := range []int64{-1, 253402300800000} {
			r := newRecord(nil)
			r.Time = millis
			require.Zero(t, readWithSDK(t, encoder, r).Time())
		}
	}
}

func TestTypeAndSourceOptions(t *testing.T) {
	got := readWithSDK(t, NewEncoder(Options{Type: `an "order"`, Source: "urn:shop"}), newRecord(nil))
	require.Equal(t, `an "order"`, got.Type())
	require.Equal(t, "urn:shop", got.Source())

	for _, options := range []Options{{Type: " "}, {Type: "a\nb"}, {Source: "%zz"}, {Source: "#"}} {
		require.Error(t, options.Validate())
		_, _, err := NewEncoder(options).Encode(newRecord(nil))
		require.Error(t, err)
	}
}

func TestFaultIsAnError(t *testing.T) {
	r := newRecord([]byte("junk"))
	r.Fault = errors.New("unreadable")
	_, _, err := NewEncoder(Options{Mode: Raw}).Encode(r)
	require.ErrorIs(t, err, r.Fault)
}

func TestInvalidEventsAreWrapped(t *testing.T) {
	var tooMany strings.Builder
	for i := range MaxAttributes {
		fmt.Fprintf(&tooMany, `"a%d":1,`, i)
	}
	for _, members := range []string{
		`"id":"again"`, `"Upper":"x"`, `"a":1.5`, `"a":2147483648`, `"a":{}`, `"a":"\n"`, `"a":"\ud800"`, `"subject":1`,
		`"time":"today"`, `"dataschema":"/relative"`, `"datacontenttype":"json"`, `"data":1,"data":2`,
		`"data":1,"data_base64":"AA=="`, `"data_base64":"!"`, `"data_base64":1`, `"datacontenttype":"text/plain","data":{}`,
		tooMany.String() + `"z":1`,
	} {
		body := `{"specversion":"1.0","id":"7","source":"/shop","type":"order",` + members + `}`
		got := readWithSDK(t, NewEncoder(Options{}), newRecord([]byte(body)))
		require.Equal(t, "42-mmq4x1-9f3a", got.ID(), members)
		require.Equal(t, body, string(got.Data()))
	}
}

func TestJSONThatReadersRefuseGoesAsBase64(t *testing.T) {
	for _, body := range []string{`0.1e39`, `[1e99999999999999999999]`, strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000)} {
		r := newRecord([]byte(body))
		r.ContentType = []byte("application/json")
		got := readWithSDK(t, NewEncoder(Options{}), r)
		require.True(t, got.DataBase64)
		require.Equal(t, body, string(got.Data()))
	}
}

func TestEncodeDoesNotAllocate(t *testing.T) {
	for _, e := range examples(t) {
		if e.Name == "invalid binary event" { // parsing its time makes an error
			continue
		}
		for _, mode := range []Mode{Structured, Binary, Raw} {
			encoder, r := NewEncoder(Options{Mode: mode, HeaderExtensions: e.Extensions}), e.record(t)
			require.Zero(t, testing.AllocsPerRun(10, func() { _, _, _ = encoder.Encode(r) }), e.Name)
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	r := newRecord([]byte(`{"id":"order-000123456","customer":"customer-04217","sku":"SKU-88213-XL","quantity":3,"price":129.95,` +
		`"currency":"EUR","paid":true,"createdAt":"2026-03-14T09:26:53.589Z","note":"leave at the back door"}`))
	r.Key, r.Offset = []byte("order-000123456"), 1_000_000
	for mode, name := range []string{Structured: "structured", Binary: "binary", Raw: "raw"} {
		b.Run(name, func(b *testing.B) {
			encoder := NewEncoder(Options{Mode: Mode(mode)})
			b.ReportAllocs()
			for b.Loop() {
				if _, _, err := encoder.Encode(r); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
