package schema_test

import (
	stdjson "encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	hamba "github.com/hamba/avro/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/format/avro"
	"sluice/app/internal/format/jsonschema"
	"sluice/app/internal/format/protobuf"
	"sluice/app/internal/format/schema"
	"sluice/app/internal/format/shape"
)

var languages = []*schema.Language{avro.Language, jsonschema.Language, protobuf.Language}

// sparseOrder has any of its fields, in any order.
func sparseOrder(r *rand.Rand) string {
	var members []string
	for _, forms := range [][]string{
		{`"id":1`, `"id":null`}, {`"total":2`, `"total":2.5`}, {`"tags":[]`, `"tags":["a"]`}, {`"either":1`, `"either":"x"`, `"either":{"deep":true}`},
		{`"buyer":null`, `"buyer":{"name":"a"}`, `"buyer":{"zip":1}`}, {`"grid":[[1],[2.5]]`}, {`"lines":[{"a":1},{"b":"x"}]`},
	} {
		if r.IntN(2) == 0 {
			members = append(members, forms[r.IntN(len(forms))])
		}
	}
	r.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return "{" + strings.Join(members, ",") + "}"
}

// essence leaves out what a schema adds: nulls, empty lists, and Protobuf's wrappers.
func essence(v any) any {
	switch v := v.(type) {
	case map[string]any:
		if inner, ok := v["value"]; ok {
			return essence(inner)
		}
		for name := range v {
			if v[name] = essence(v[name]); v[name] == nil {
				delete(v, name)
			}
		}
	case []any:
		for i := range v {
			v[i] = essence(v[i])
		}
		if len(v) == 0 {
			return nil
		}
	}
	return v
}

func TestSchemalessJSONSettlesOnAFewVersions(t *testing.T) {
	t.Parallel()
	read := func(text string) (v any) {
		require.NoError(t, stdjson.Unmarshal([]byte(text), &v))
		return essence(v)
	}
	for _, language := range languages {
		for seed := range uint64(2) {
			w, r := newWorld(t, language), rand.New(rand.NewPCG(seed, 0))
			run := func() {
				lanes := []*schema.Encoder{w.encoder(schema.Options{AutoRegister: true}), w.encoder(schema.Options{AutoRegister: true})}
				for i := range 200 {
					text := sparseOrder(r)
					data, err := encode(t, lanes[i%2], text)
					require.NoError(t, err, "%s %s %v", language.Format, text, w.versions("out-value"))
					require.Equal(t, read(text), read(w.text(data)), language.Format)
				}
			}
			run()
			versions := w.versions("out-value")
			assert.LessOrEqual(t, len(versions), 15, language.Format)
			run()
			assert.Equal(t, versions, w.versions("out-value"), "a restart goes on from the latest version")

			for i := 1; i < len(versions) && language == avro.Language; i++ {
				assert.NoError(t, hamba.NewSchemaCompatibility().Compatible(hamba.MustParse(versions[i]), hamba.MustParse(versions[i-1])), versions[i])
			}
		}
	}
}

func TestOddJSONSurvivesOrIsRefused(t *testing.T) {
	var wide []string
	for i := range shape.MaxFields + 1 {
		wide = append(wide, fmt.Sprintf(`"k%d":1`, i))
	}
	for _, language := range languages {
		for _, text := range []string{`{"n":9007199254740993}`, `{"n":123456789012345678901234567891}`, `{"string":{"message":{"int":true}}}`, `{}`} {
			w := newWorld(t, language)
			data, err := encode(t, w.encoder(schema.Options{AutoRegister: true}), text)
			require.NoError(t, err, language.Format)
			assert.Equal(t, text, w.text(data))
		}
		w := newWorld(t, language)
		e := w.encoder(schema.Options{AutoRegister: true})
		_, err := encode(t, e, "{"+strings.Join(wide, ",")+"}")
		assert.ErrorContains(t, err, "fields without a schema")
		if language.Identifiers {
			_, err = encode(t, e, `{"a-b":1,"a_b":2}`)
			assert.ErrorContains(t, err, "rename one")
		}
		assert.Empty(t, w.versions("out-value"))
		for _, text := range []string{`{"1 a-b":1}`, `{"1 a-b":1,"c":2}`} {
			_, err = encode(t, e, text)
			assert.NoError(t, err)
		}
	}
}
