package cloudevent

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/cloudevents/sdk-go/v2/binding/spec"
	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"sluice/app/internal/record"
)

// readWithSDK encodes a record and reads it as the SDK's Kafka bindings do.
func readWithSDK(t require.TestingT, encoder *Encoder, r *record.Record) event.Event {
	value, headers, err := encoder.Encode(r)
	require.NoError(t, err)
	require.NotNil(t, value, "a tombstone")
	binding := map[string]string{}
	for _, header := range headers {
		if name := strings.ToLower(string(header.Key)); name == "content-type" || strings.HasPrefix(name, "ce_") {
			require.NotContains(t, binding, name)
			binding[name] = string(header.Value)
		}
	}

	got := event.New()
	if strings.HasPrefix(binding["content-type"], "application/cloudevents") {
		require.Len(t, binding, 1)
		require.True(t, utf8.Valid(value))
		require.NoError(t, json.Unmarshal(value, &got), "%s", value)
	} else {
		require.Equal(t, Binary, encoder.options.Mode)
		version := spec.WithPrefix("ce_").Version(binding["ce_specversion"])
		require.NotNil(t, version)
		for name, text := range binding {
			if name == "content-type" {
				name = "ce_datacontenttype"
			}
			require.NoError(t, version.SetAttribute(got.Context, name, text))
		}
		got.DataEncoded = bytes.Clone(value)
	}
	require.NoError(t, got.Validate(), "%s %v", value, binding)
	for name := range got.Extensions() {
		require.Regexp(t, `^[a-z0-9]+$`, name)
	}
	return got
}

func requireSameData(t require.TestingT, want []byte, got event.Event) {
	if !bytes.Equal(want, got.Data()) { // embedded JSON loses the space around it, and nothing else
		require.True(t, json.Valid(want), "%q became %q", want, got.Data())
		require.Equal(t, string(bytes.TrimSpace(want)), string(bytes.TrimSpace(got.Data())))
	}
}

// requireSound checks what must hold for any record: both modes give the same valid event, and a
// new event gives the body back.
func requireSound(t require.TestingT, r *record.Record) {
	structured := readWithSDK(t, NewEncoder(Options{Mode: Structured, HeaderExtensions: true}), r)
	binary := readWithSDK(t, NewEncoder(Options{Mode: Binary, HeaderExtensions: true}), r)
	requireSameData(t, binary.Data(), structured)
	if structured.DataContentType() == "" && binary.DataContentType() == "application/json" {
		structured.SetDataContentType("application/json")
	}
	requireSameAttributes(t, structured, binary)
	if structured.ID() == "42-mmq4x1-9f3a" && structured.Source() == orders.URI && !bytes.Contains(r.Value, r.Stamp) {
		require.Equal(t, string(r.Value), string(binary.Data()))
	}

	_, headers, err := NewEncoder(Options{}).Encode(r)
	require.NoError(t, err)
	renamed := map[string]string{}
	for i, got := range headers[len(headers)-len(r.Headers):] {
		want := r.Headers[i]
		require.Equal(t, want.Value, got.Value)
		require.Contains(t, []string{string(want.Key), renamePrefix + string(want.Key)}, string(got.Key))
		if earlier, seen := renamed[string(got.Key)]; seen {
			require.Equal(t, earlier, string(want.Key), "two names became one")
		}
		renamed[string(got.Key)] = string(want.Key)
	}
}

func requireSameAttributes(t require.TestingT, want, got event.Event) {
	texts := func(e event.Event) map[string]string {
		all := map[string]string{
			"id": e.ID(), "source": e.Source(), "type": e.Type(), "subject": e.Subject(), "dataschema": e.DataSchema(),
			"time": e.Time().UTC().String(), "datacontenttype": strings.TrimSpace(e.DataContentType()),
		}
		for _, name := range []string{"id", "type", "subject"} { // the SDK's setters trim, its JSON reader does not
			all[name] = strings.TrimSpace(all[name])
		}
		for name, value := range e.Extensions() {
			text, err := types.Format(value)
			require.NoError(t, err)
			all[name] = text
		}
		return all
	}
	require.Equal(t, texts(want), texts(got))
}

func textOr(samples ...string) *rapid.Generator[[]byte] {
	text := rapid.OneOf(rapid.SampledFrom(samples), rapid.String())
	return rapid.OneOf(rapid.Map(text, func(s string) []byte { return []byte(s) }), rapid.SliceOf(rapid.Byte()))
}

func TestAnyRecordMakesAValidEvent(t *testing.T) {
	name := textOr("id", "data", "a-b", "a_b", "ab", "AB", "ce_id", "original_ce_id", "Content-Type", "traceparent", "sequence")
	header := rapid.Custom(func(t *rapid.T) record.Header {
		return record.Header{Key: name.Draw(t, "name"), Value: textOr("x").Draw(t, "value")}
	})
	rapid.Check(t, func(t *rapid.T) {
		r := newRecord(textOr(`{"a":[1.0,"é"]}`, ` 1 `, `null`, `{oops`, `{"specversion":"1.0"}`).Draw(t, "body"))
		r.Key = textOr("A-1").Draw(t, "key")
		r.ContentType = textOr("", "application/json", "TEXT/JSON", "text/xml", "a/b+json", "application/cloudevents+avro").Draw(t, "type")
		r.Headers = rapid.SliceOfN(header, 0, 6).Draw(t, "headers")
		requireSound(t, r)
	})
}

func TestEventsWrittenBySDKPassThrough(t *testing.T) {
	word := rapid.StringMatching(`[a-zé"\\/<]{1,8}`)
	rapid.Check(t, func(t *rapid.T) {
		want := event.New()
		want.SetID(word.Draw(t, "id"))
		want.SetType(word.Draw(t, "type"))
		want.SetSource(rapid.SampledFrom([]string{"/shop", "urn:a:b", "https://example.com/a?b=c&d"}).Draw(t, "source"))
		want.SetTime(time.Unix(0, rapid.Int64().Draw(t, "time")))
		want.SetExtension("text", word.Draw(t, "text"))
		want.SetExtension("count", rapid.Int32().Draw(t, "count"))
		want.SetExtension("flag", rapid.Bool().Draw(t, "flag"))
		switch rapid.IntRange(0, 3).Draw(t, "kind") {
		case 1:
			require.NoError(t, want.SetData("application/json", rapid.MapOf(rapid.String(), rapid.Int64()).Draw(t, "json")))
		case 2:
			require.NoError(t, want.SetData("text/plain", rapid.String().Draw(t, "string")))
		case 3:
			require.NoError(t, want.SetData("image/png", rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")))
		}
		structured, err := json.Marshal(want)
		require.NoError(t, err)

		// Its binary form comes back as a source would give it.
		value, headers, err := NewEncoder(Options{Mode: Binary}).Encode(newRecord(structured))
		require.NoError(t, err)
		binary := newRecord(value)
		for _, header := range headers {
			if name, isAttribute := bytes.CutPrefix(header.Key, []byte("ce_")); isAttribute {
				binary.Attributes = append(binary.Attributes, record.Header{Key: name, Value: header.Value})
			} else {
				binary.ContentType = header.Value
			}
		}

		for _, r := range []*record.Record{newRecord(structured), binary} {
			for _, mode := range []Mode{Structured, Binary} {
				got := readWithSDK(t, NewEncoder(Options{Mode: mode, Type: "ignored"}), r)
				requireSameAttributes(t, want, got)
				require.Equal(t, string(want.Data()), string(got.Data()))
			}
		}
	})
}

func FuzzEncode(f *testing.F) {
	for _, e := range examples(f) {
		r := e.record(f)
		f.Add(r.Value, r.ContentType, []byte("time"), []byte("2020-01-02T03:04:05Z"), len(r.Attributes) > 0)
	}
	required := toHeaders([][]string{{"specversion", "1.0"}, {"id", "7"}, {"source", "/shop"}, {"type", "order"}})
	f.Fuzz(func(t *testing.T, body, contentType, name, value []byte, isEvent bool) {
		r := newRecord(body)
		r.Key, r.ContentType, r.Headers = value, contentType, []record.Header{{Key: name, Value: value}}
		if isEvent {
			r.Attributes = slices.Concat(r.Headers, required)
		}
		requireSound(t, r)
	})
}
