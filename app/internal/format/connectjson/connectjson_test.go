package connectjson

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/format/json"
	"sluice/app/internal/record"
)

const orderSchema = `{"type":"struct","fields":[{"type":"int8","optional":false,"field":"id"},` +
	`{"type":"string","optional":true,"doc":"Why","default":"none","field":"note"},` +
	`{"type":"bytes","optional":false,"name":"org.apache.kafka.connect.data.Decimal","version":1,"parameters":{"scale":"2"},"field":"price"},` +
	`{"type":"int64","optional":true,"name":"org.apache.kafka.connect.data.Timestamp","version":1,"field":"when"},` +
	`{"type":"map","keys":{"type":"int32","optional":false,"name":"org.apache.kafka.connect.data.Date"},` +
	`"values":{"type":"array","items":{"type":"float","optional":false},"optional":false},"optional":true,"field":"days"}` +
	`],"optional":false,"name":"Order","version":3}`

const payload = `{"id":1,"note":null,"price":"/38=","when":-1,"days":[[1,[0.1]]]}`

func wrap(schema, payload string) string {
	return `{"schema":` + schema + `,"payload":` + payload + `}`
}

func convert(t *testing.T, d *Decoder, write Options, text string) (string, error) {
	v, err := d.Decode(t.Context(), nil, []byte(text), new(record.Memory))
	if err != nil {
		require.ErrorAs(t, err, new(*record.MalformedError))
		return "", err
	}
	written, err := NewEncoder(write).Append(t.Context(), nil, "", &v)
	return string(written), err
}

func TestOptions(t *testing.T) {
	fixed, err := ParseSchema(orderSchema)
	require.NoError(t, err)
	envelope, whole := Options{Envelope: true}, wrap(orderSchema, payload)
	for _, c := range []struct {
		read, write Options
		text, want  string
	}{
		{envelope, envelope, whole, whole},
		{envelope, envelope, `{"payload":` + payload + `, "schema":` + orderSchema + `}`, whole},
		{Options{Envelope: true, Schema: fixed}, envelope, `{"days":[[1,[0.1]]],"more":1,"price":-1.29,"id":1,"when":-1}`, whole},
		{Options{Envelope: true, ReplaceNullWithDefault: true}, Options{}, whole, strings.Replace(payload, "null", `"none"`, 1)},
		{envelope, Options{ReplaceNullWithDefault: true, NumericDecimals: true}, whole, `{"id":1,"note":"none","price":-1.29,"when":-1,"days":[[1,[0.1]]]}`},
		{Options{}, envelope, `{"n":1.50}`, wrap("null", `{"n":1.50}`)},
	} {
		d := NewDecoder(c.read)
		for range 2 { // the second time, the schema is known
			got, err := convert(t, d, c.write, c.text)
			require.NoError(t, err)
			assert.Equal(t, c.want, got)
		}
	}
}

func TestLogicalTypesAreTyped(t *testing.T) {
	v, err := NewDecoder(Options{Envelope: true}).Decode(t.Context(), nil, []byte(wrap(orderSchema, payload)), new(record.Memory))
	require.NoError(t, err)
	assert.Equal(t, `{"id":1,"note":null,"price":-1.29,"when":"1969-12-31T23:59:59.999Z","days":{"\"1970-01-02\"":[0.1]}}`, string(json.Append(nil, &v)))
}

func TestRefusals(t *testing.T) {
	d := NewDecoder(Options{Envelope: true})
	for _, c := range [][2]string{
		{payload, "for plain JSON"}, {wrap(orderSchema, `{"id":300}`), `"id" is out of range`}, {wrap(orderSchema, `{"id":1}`), `"price" is null or missing`},
		{wrap(orderSchema, payload+`,"more":1`), "for plain JSON"}, {wrap(`{"type":"text"}`, `1`), "no type"},
	} {
		_, err := convert(t, d, Options{}, c[0])
		assert.ErrorContains(t, err, c[1])
	}
}

func TestUnionsAndRecursion(t *testing.T) {
	union := &record.Type{Choices: []*record.Type{{Kind: record.Int, Bits: 32}, {Kind: record.String}}}
	union.Choices[0].Union = union
	written, err := NewEncoder(Options{Envelope: true}).Append(t.Context(), nil, "", &record.Value{Kind: record.Int, Int: 1, Type: union.Choices[0]})
	require.NoError(t, err)
	assert.Equal(t, wrap(`{"type":"struct","fields":[{"type":"int32","optional":true,"field":"int32"},{"type":"string","optional":true,"field":"string"}],`+
		`"optional":false,"name":"io.confluent.connect.avro.Union"}`, `{"int32":1,"string":null}`), string(written))

	link := &record.Type{Kind: record.Object, Optional: true}
	link.Fields = []record.Field{{Name: "next", Type: link}}
	v := record.Value{Kind: record.Object, Type: link, Members: []record.Member{{Name: []byte("next"), Value: record.Value{Type: link}}}}
	_, err = NewEncoder(Options{Envelope: true}).Append(t.Context(), nil, "", &v)
	assert.ErrorContains(t, err, "recursive")
}

func FuzzWhatIsWrittenReadsBack(f *testing.F) {
	f.Add(wrap(orderSchema, payload))
	f.Fuzz(func(t *testing.T, text string) {
		options := Options{Envelope: true}
		once, err := convert(t, NewDecoder(options), options, text)
		if err != nil {
			return
		}
		twice, err := convert(t, NewDecoder(options), options, once)
		require.NoError(t, err, once)
		assert.Equal(t, once, twice)
	})
}
