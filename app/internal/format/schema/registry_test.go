package schema_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"sluice/app/internal/format/avro"
	"sluice/app/internal/format/json"
	"sluice/app/internal/format/protobuf"
	"sluice/app/internal/format/schema"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

const person = `{"type":"record","name":"Person","doc":"Kept","custom":1,"fields":[{"name":"age","type":"int"},{"name":"name","type":"string"}]}`

// world is a registry and one language's client of it.
type world struct {
	t        *testing.T
	fake     *srfake.Registry
	registry *schema.Registry
	requests atomic.Int64
}

func newWorld(t *testing.T, language *schema.Language) *world {
	w := &world{t: t, fake: srfake.New()}
	t.Cleanup(w.fake.Close)
	w.fake.Intercept(func(http.ResponseWriter, *http.Request) bool { return w.requests.Add(1) < 0 })
	var err error
	w.registry, err = schema.NewRegistry(language, &schema.Connection{URLs: []string{w.fake.URL()}})
	require.NoError(t, err)
	return w
}

// add gives the bytes that name the schema.
func (w *world) add(subject string, s sr.Schema) string {
	id, _, err := w.fake.RegisterSchema(subject, s)
	require.NoError(w.t, err)
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)))
}

func (w *world) decode(data string, headers ...record.Header) (record.Value, error) {
	return schema.NewDecoder(w.registry, record.ValueSchemaHeader).Decode(w.t.Context(), &record.Record{Headers: headers}, []byte(data), new(record.Memory))
}

func (w *world) text(data string, headers ...record.Header) string {
	v, err := w.decode(data, headers...)
	require.NoError(w.t, err)
	return string(json.Append(nil, &v))
}

func (w *world) encoder(options schema.Options) *schema.Encoder {
	if options.Subject == "" {
		options.Subject = "$topic-value"
	}
	return schema.NewEncoder(schema.NewWriter(w.registry, options))
}

func (w *world) versions(subject string) (texts []string) {
	for {
		found, ok := w.fake.GetSchema(subject, len(texts)+1)
		if !ok {
			return texts
		}
		texts = append(texts, found.Schema.Schema)
	}
}

func encode(t *testing.T, e *schema.Encoder, text string) (string, error) {
	v, err := json.Parse([]byte(text))
	require.NoError(t, err)
	data, err := e.Append(t.Context(), nil, "out", &v)
	return string(data), err
}

func class(err error) string {
	switch malformed := new(record.MalformedError); {
	case err == nil:
		return "fine"
	case errors.As(err, &malformed):
		return "bad record"
	case pipeline.IsStop(err):
		return "stop"
	}
	return "outage"
}

func TestIDsInThePayloadAndInHeaders(t *testing.T) {
	w := newWorld(t, avro.Language)
	prefix := w.add("in-value", sr.Schema{Schema: person})
	stored, _ := w.fake.GetSchema("in-value", 1)
	guid := uuid.MustParse(stored.GUID)
	const body, want = "\x02\x02a", `{"age":1,"name":"a"}`
	assert.Equal(t, want, w.text(prefix+body))
	for _, id := range []string{prefix, "\x01" + string(guid[:])} {
		assert.Equal(t, want, w.text(body, record.Header{Key: []byte(record.ValueSchemaHeader), Value: []byte(id)}))
	}
	assert.Equal(t, want, w.text(prefix+body, record.Header{Key: []byte(record.KeySchemaHeader), Value: []byte("x")}))
	assert.EqualValues(t, 2, w.requests.Load(), "one for the id, one for the GUID")

	other := w.add("other", sr.Schema{Type: sr.TypeJSON, Schema: `{}`})
	for _, data := range []string{"", `{"age":1}`, "\x00\x00\x00\x09\x09", "\x00\xff\xff\xff\xff", "\x01sixteen bytes ...", other + "{}", prefix + "\x02"} {
		_, err := w.decode(data)
		assert.Equal(t, "bad record", class(err), "%q: %v", data, err)
	}
}

func TestATroubledRegistryMakesNoBadRecord(t *testing.T) {
	for status, want := range map[int]string{500: "outage", 503: "outage", 429: "outage", 200: "outage", 401: "stop", 403: "stop", 404: "stop"} {
		w := newWorld(t, avro.Language)
		data, e := w.add("in-value", sr.Schema{Schema: person})+"\x02\x02a", w.encoder(schema.Options{AutoRegister: true})
		w.fake.Intercept(func(answer http.ResponseWriter, _ *http.Request) bool {
			http.Error(answer, "<html>", status)
			return true
		})
		both := func() []string {
			_, readErr := w.decode(data)
			_, writeErr := encode(t, e, `{"a":1}`)
			return []string{class(readErr), class(writeErr)}
		}
		assert.Equal(t, []string{want, want}, both(), status)
		w.fake.ClearInterceptors()
		assert.Equal(t, []string{"fine", "fine"}, both(), "no failure is cached")
	}
}

func TestTLS(t *testing.T) {
	w := newWorld(t, avro.Language)
	data := w.add("in-value", sr.Schema{Schema: `"int"`}) + "\x02"
	server := httptest.NewTLSServer(w.fake.Handler())
	defer server.Close()
	for want, config := range map[string]*tls.Config{"stop": nil, "fine": server.Client().Transport.(*http.Transport).TLSClientConfig} {
		var err error
		w.registry, err = schema.NewRegistry(avro.Language, &schema.Connection{URLs: []string{server.URL}, TLS: func(context.Context) (*tls.Config, error) { return config, nil }})
		require.NoError(t, err)
		_, err = w.decode(data)
		assert.Equal(t, want, class(err), err)
	}
}

func TestAnUntouchedShapeTakesItsSchemaToAnotherRegistry(t *testing.T) {
	for _, c := range []struct {
		language                *schema.Language
		name, part, whole, body string
	}{
		{avro.Language, "Person", person, `["null","Person",{"type":"record","name":"Team","fields":[{"name":"lead","type":"Person"}]}]`, "\x04\x02\x02a"},
		{
			protobuf.Language, "p.proto", `syntax = "proto3"; message Person { int32 age = 1; string name = 2; }`,
			`syntax = "proto3"; import "p.proto"; message First {} message Team { Person lead = 1; }`, "\x02\x02\x0a\x05\x08\x01\x12\x01a",
		},
	} {
		from, to := newWorld(t, c.language), newWorld(t, c.language)
		to.add("part", sr.Schema{Schema: `"int"`})
		require.NoError(t, to.fake.SetCompat("part", sr.CompatNone))
		from.add("part", sr.Schema{Type: c.language.Type, Schema: c.part})
		v, err := from.decode(from.add("in-value", sr.Schema{
			Type: c.language.Type, Schema: c.whole, References: []sr.SchemaReference{{Name: c.name, Subject: "part", Version: 1}},
		}) + c.body)
		require.NoError(t, err)
		data, err := to.encoder(schema.Options{Subject: "$topic-$record", AutoRegister: true}).Append(t.Context(), nil, "out", &v)
		require.NoError(t, err)
		assert.Equal(t, []string{c.whole}, to.versions("out-Team"))
		assert.Equal(t, c.body, string(data[5:]))
		assert.Equal(t, `{"lead":{"age":1,"name":"a"}}`, to.text(string(data)))
	}
}

func TestAChangedShapeIsRegisteredOnce(t *testing.T) {
	w := newWorld(t, avro.Language)
	data, e := w.add("in-value", sr.Schema{Schema: person})+"\x02\x02a", w.encoder(schema.Options{AutoRegister: true})
	rename := func(ctx context.Context, e *schema.Encoder, name string) (string, error) {
		v, err := w.decode(data)
		require.NoError(t, err)
		v.Members[0].Name = []byte(name)
		written, err := e.Append(ctx, nil, "out", &v)
		return string(written), err
	}
	rehearsed, err := rename(record.Rehearse(t.Context()), e, "years")
	require.NoError(t, err)
	assert.Equal(t, "\x00\x00\x00\x00\x00\x02\x02a", rehearsed)
	_, err = rename(t.Context(), w.encoder(schema.Options{}), "years")
	assert.Equal(t, "stop", class(err))
	assert.ErrorContains(t, err, "autoRegister is false")
	assert.Empty(t, w.versions("out-value"))

	var requests int64
	for round := range 3 {
		for _, name := range []string{"years", "old"} {
			written, err := rename(t.Context(), e, name)
			require.NoError(t, err)
			assert.Equal(t, fmt.Sprintf(`{%q:1,"name":"a"}`, name), w.text(written))
		}
		if round == 0 {
			requests = w.requests.Load()
		}
	}
	assert.Equal(t, requests, w.requests.Load())
	assert.Len(t, w.versions("out-value"), 2)

	w.fake.Intercept(func(answer http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost && r.URL.Path == "/subjects/out-value/versions" {
			http.Error(answer, `{"error_code":409}`, http.StatusConflict)
			return true
		}
		return false
	})
	_, err = rename(t.Context(), e, "other")
	assert.Equal(t, "stop", class(err), "every record of this shape would fail")
	_, err = encode(t, e, `{"odd":1}`)
	assert.Equal(t, "bad record", class(err))
}

func TestTheLatestVersion(t *testing.T) {
	w := newWorld(t, avro.Language)
	patient, eager := w.encoder(schema.Options{UseLatest: true, LatestTTL: time.Hour}), w.encoder(schema.Options{UseLatest: true})
	_, err := encode(t, patient, `1`)
	assert.Equal(t, "stop", class(err))
	expect := func(e *schema.Encoder, text, want string) {
		data, err := encode(t, e, text)
		require.NoError(t, err)
		assert.Equal(t, want, data)
	}
	first := w.add("out-value", sr.Schema{Schema: `"int"`})
	expect(patient, `1`, first+"\x02")
	expect(eager, `1`, first+"\x02")
	second := w.add("out-value", sr.Schema{Schema: `"long"`})
	expect(patient, `1`, first+"\x02")
	expect(eager, `1`, second+"\x02")
	expect(patient, `2147483648`, second+"\x80\x80\x80\x80\x10")
	_, err = encode(t, patient, `"text"`)
	assert.Equal(t, "bad record", class(err))
	assert.Len(t, w.versions("out-value"), 2)
}

func TestANullLeavesNoSchemaBehind(t *testing.T) {
	w := newWorld(t, avro.Language)
	_, err := w.encoder(schema.Options{AutoRegister: true}).Append(t.Context(), nil, "orders", &record.Value{})
	require.ErrorAs(t, err, new(*record.MalformedError))
	require.Empty(t, w.versions("orders-value"))
}
