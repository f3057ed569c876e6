package jsonschema

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/format/json"
	"sluice/app/internal/format/schema"
	"sluice/app/internal/record"
)

const orderSchema = `{"$id":"https://shop.example/order.json","type":"object","required":["id"],"properties":{
	"id":{"type":"integer","minimum":1},"total":{"type":"number"},"placed":{"type":["string","null"],"format":"date-time"},
	"sent":{"oneOf":[{"type":"null"},{"type":"integer","title":"org.apache.kafka.connect.data.Timestamp"}]},
	"price":{"type":"number","title":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"2"}},
	"buyer":{"$ref":"buyer.json"},"parts":{"type":"array","items":{"$ref":"#"}}}}`

func order(t *testing.T) schema.Schema {
	buyer := &schema.Source{Text: `{"type":"object","additionalProperties":false,"properties":{"born":{"type":"string","format":"date"}}}`}
	s, err := parse(&schema.Source{Text: orderSchema, References: []schema.Reference{{Name: "buyer.json", Source: buyer}}})
	require.NoError(t, err)
	return s
}

func TestTheSchemaGivesTypes(t *testing.T) {
	s := order(t)
	v, err := s.Decode([]byte(`{"id":1,"total":1.10,"placed":"2022-02-09T21:40:00+01:00","sent":5,"price":"/38=","buyer":{"born":"1815-12-10"},"parts":[{"id":2}],"more":1}`), new(record.Memory))
	require.NoError(t, err)
	kinds := []record.Kind{v.Members[5].Members[0].Kind, v.Members[6].Members[0].Members[0].Kind}
	for _, m := range v.Members[:5] {
		kinds = append(kinds, m.Kind)
	}
	assert.Equal(t, []record.Kind{record.Date, record.Int, record.Int, record.Number, record.Timestamp, record.Timestamp, record.Decimal}, kinds)
	written, err := s.Append(nil, &v)
	require.NoError(t, err)
	assert.Equal(t, `{"id":1,"total":1.10,"placed":"2022-02-09T20:40:00Z","sent":5,"price":-1.29,"buyer":{"born":"1815-12-10"},"parts":[{"id":2}],"more":1}`, string(written))

	assert.True(t, s.Describes(&v))
	v.Members[1].Name = []byte("sum")
	assert.False(t, s.Describes(&v), "although the schema allows other names")
}

func TestErrorsNameTheRuleAndNoValue(t *testing.T) {
	s := order(t)
	for text, want := range map[string]string{
		`{}`: `field "id" is missing`, `{"id":0}`: "#/properties/id/minimum", `{"id":"hunter2"}`: "is of type string", `{"id":1,"placed":"hunter2"}`: "format",
		`{"id":1,"buyer":{"x":1}}`: `"buyer.x" is not in the schema`, `{"id":1e999999}`: "digits",
	} {
		_, readErr := s.Decode([]byte(text), new(record.Memory))
		v, err := json.Parse([]byte(text))
		require.NoError(t, err)
		_, writeErr := s.Append(nil, &v)
		for _, err := range []error{readErr, writeErr} {
			require.ErrorAs(t, err, new(*record.MalformedError))
			assert.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestNothingIsLoaded(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a schema was fetched") }))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "other.json")
	require.NoError(t, os.WriteFile(path, []byte(`{}`), 0o600))
	for _, address := range []string{server.URL, "file://" + path} {
		_, err := parse(&schema.Source{Text: `{"$ref":"` + address + `"}`})
		assert.ErrorContains(t, err, "loads no URL or file")
	}
}
