package transform_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/format/json"
	"sluice/app/internal/format/plain"
	"sluice/app/internal/record"
	"sluice/test/replica"
)

func TestPositionsPassDiscardedRecords(t *testing.T) {
	t.Parallel()
	chain := compile(t, `[filter: "value > 0"]`).NewChain(defaults())
	batch := apply(t, chain, order("a", "0"), order("b", "1"), order("c", "0"), order("d", "0"), order("e", "2"), order("f", "0"))
	require.Len(t, batch.Records(), 2)
	for n, want := range []string{"1", "4", "6"} {
		assert.Equal(t, want, string(batch.PositionAfter(n)))
	}
	none := apply(t, chain, order("a", "0"), order("b", "0"))
	assert.Empty(t, none.Records())
	assert.Equal(t, "2", string(none.PositionAfter(0)))
}

func TestOriginalsStayIntact(t *testing.T) {
	t.Parallel()
	chain := compile(t, `[removeHeaders: [a], addHeader: {name: c, value: "3"}, route: {to: other}, {hoist: id, of: key}, cast: {to: int8, fields: [n]}]`).NewChain(defaults())
	records := func() []record.Record {
		all := []record.Record{order("good", `{"n":"1"}`), order("bad", `{"n":"x"}`), order("unread", `{}`), order("last", `{"n":2}`)}
		all[2].Fault = context.Canceled
		for i := range all {
			all[i].ContentType = []byte("text/json")
			all[i].Headers = []record.Header{{Key: []byte("a")}, {Key: []byte(record.ValueSchemaHeader)}, {Key: []byte("b"), Value: []byte{}}}
		}
		return all
	}
	source, pristine := &sourceBatch{records: records()}, records()
	batch, err := chain.Apply(t.Context(), source)
	require.NoError(t, err)
	got := batch.Records()
	assert.Equal(t, pristine, source.records)

	assert.Same(t, &source.records[0], got[0].Original)
	assert.Equal(t, "application/json", string(got[0].ContentType))
	assert.Equal(t, record.Origin{Name: "other", Partition: "orders-3", Index: 3}, *got[0].Origin)
	assert.Same(t, got[0].Origin, got[3].Origin)
	require.ErrorAs(t, got[1].Fault, new(*record.MalformedError))
	got[1].Fault = nil
	assert.Equal(t, pristine[1:3], got[1:3])

	assert.Equal(t, `other {"id":"good"} {"n":1} b= c=3`, outcome(batch))
	assert.Equal(t, 1, source.released)
}

func TestBatchesShareNoMemory(t *testing.T) {
	t.Parallel()
	for _, takesValues := range []bool{false, true} {
		options := defaults()
		options.SinkTakesValues = takesValues
		chain := compile(t, `[keyToField: {field: k}, fieldsToHeaders: {fields: [k]}, route: {expression: key}]`).NewChain(options)
		var held []record.Record
		for b := range 3 {
			var records []record.Record
			for i := range 2000 { // more names than the caches hold
				records = append(records, order(fmt.Sprint("k", b*2000+i), `{"s":"\n"}`))
			}
			held = append(held, apply(t, chain, records...).Records()...)
		}
		for i, r := range held {
			key, value := fmt.Sprint("k", i), r.Value
			if takesValues {
				require.Equal(t, []string{`{"s":"\n"}`, key}, []string{string(r.Value), string(r.Decoded.Key.Text)})
				value = json.Append(nil, &r.Decoded.Value)
			}
			require.Equal(t, []string{`{"s":"\n","k":"` + key + `"}`, key, key}, []string{string(value), string(r.Headers[0].Value), r.Origin.Name})
		}
	}
}

func TestNestedStepsGiveNullsTheSameSchema(t *testing.T) {
	t.Parallel()
	options := defaults()
	options.Value = connectCodec(true)
	chain := compile(t, `[{rename: {a: b}, at: list.in}, {cast: {to: string, fields: [b]}, at: list.in}, {fieldsToHeaders: {fields: [b]}, at: list.in}]`).NewChain(options)
	envelope := func(field, payload string) string {
		return `{"schema":{"type":"struct","fields":[{"type":"array","items":{"type":"struct","fields":[{"type":"struct","fields":[` + field +
			`],"optional":true,"field":"in"}],"optional":true},"optional":true,"field":"list"}],"optional":false},"payload":{"list":` + payload + `}}`
	}
	for _, c := range []struct{ before, after, headers string }{
		{`null`, `null`, ""}, {`[]`, `[]`, ""}, {`[null,{"in":null}]`, `[null,{"in":null}]`, ""},
		{`[{"in":null},{"in":{"a":1}}]`, `[{"in":null},{"in":{"b":"1"}}]`, " b=1"},
	} {
		got := outcome(apply(t, chain, order("k", envelope(`{"type":"int32","optional":false,"field":"a"}`, c.before))))
		assert.Equal(t, "orders k "+envelope(`{"type":"string","optional":false,"field":"b"}`, c.after)+c.headers, got)
	}
}

// brokenCodec fails with its error, and notes the topic that it was to write for.
type brokenCodec struct {
	json.Encoder
	err   error
	topic string
}

func (c *brokenCodec) Decode(context.Context, *record.Record, []byte, *record.Memory) (record.Value, error) {
	return record.Value{}, c.err
}

func (c *brokenCodec) Append(_ context.Context, to []byte, topic string, _ *record.Value) ([]byte, error) {
	c.topic = topic
	return to, c.err
}

func TestAnOutageIsNoBadRecord(t *testing.T) {
	t.Parallel()
	down := errors.New("the registry is down")
	for _, steps := range []string{`[select: [a]]`, `[filter: "value.a == 1 || key == 'k'"]`} {
		options, source := defaults(), &sourceBatch{records: []record.Record{order("k", "{}")}}
		options.Value.Decoder = &brokenCodec{err: down}
		_, err := compile(t, steps).NewChain(options).Apply(t.Context(), source)
		require.ErrorIs(t, err, down, steps)
		assert.NotErrorAs(t, err, new(*record.MalformedError))
		assert.Equal(t, 1, source.released)
	}

	options, encoder := defaults(), &brokenCodec{err: down}
	options.Value.Encoder, options.Value.Differs, options.Topic = encoder, true, "copy.$source"
	_, err := compile(t, `[route: {to: $source-eu}]`).NewChain(options).Apply(t.Context(), &sourceBatch{records: []record.Record{order("k", "{}")}})
	require.ErrorIs(t, err, down)
	assert.Equal(t, "copy.orders-eu", encoder.topic)
}

func TestAKeyThatNoStepNeedsMayBeMalformed(t *testing.T) {
	t.Parallel()
	options := defaults()
	options.SinkTakesValues, options.Key.Decoder = true, new(json.Decoder)
	r := apply(t, compile(t, `[]`).NewChain(options), order("{oops", "{}")).Records()[0]
	require.NoError(t, r.Fault)
	assert.Equal(t, record.Null, r.Decoded.Key.Kind)
	assert.Contains(t, outcome(apply(t, compile(t, `[keyToField: {}]`).NewChain(options), order("{oops", "{}"))), "cannot read the key")
}

const commonSteps = `[keyToField: {field: primaryKey, delimiter: _}, rename: {customer: buyer}, select: [n, buyer, cents, token, primaryKey]]`

func commonBatch() *sourceBatch {
	source := &sourceBatch{}
	for n := range 1000 {
		source.records = append(source.records, order(fmt.Sprintf(`{"id":%d,"timestamp":1644439200000}`, n),
			fmt.Sprintf(`{"n":%d,"customer":"c-123456","quantity":12,"cents":12345,"paid":true,"token":"%0120d"}`, n, n)))
	}
	return source
}

func TestCommonStepsDoNotAllocate(t *testing.T) {
	more := `[insert: {field: t, from: source}, mask: {fields: [token]}, cast: {to: string, fields: [n]}, cast: {to: int32, fields: [n]},
    convertTime: {field: cents, to: string, format: yyyy-MM-dd}, hoist: o, flatten: {}, valueToKey: {fields: [o.n]},
    fieldsToHeaders: {fields: [o.n]}, route: {pattern: "(.*)s", replacement: $1}, {route: {to: $source-$time}, when: {source: order}}]`
	for _, steps := range []string{commonSteps, more} {
		chain, source := compile(t, steps).NewChain(defaults()), commonBatch()
		perBatch := testing.AllocsPerRun(20, func() {
			batch, err := chain.Apply(t.Context(), source)
			if err != nil || batch.Records()[0].Fault != nil {
				t.Fatal(err, batch.Records()[0].Fault)
			}
			batch.Release()
		})
		// The race detector makes a sync.Pool drop batches, which then grow anew.
		assert.Less(t, perBatch, map[bool]float64{false: 10, true: 100}[replica.HasRaceDetector()], steps)
	}
}

func BenchmarkSteps(b *testing.B) {
	for name, steps := range map[string]string{"common": commonSteps, "filter": `[filter: "value.cents > 100 && value.paid"]`} {
		b.Run(name, func(b *testing.B) {
			chain, source := compile(b, steps).NewChain(defaults()), commonBatch()
			b.ReportAllocs()
			for b.Loop() {
				batch, err := chain.Apply(b.Context(), source)
				require.NoError(b, err)
				batch.Release()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(source.records)), "ns/record")
		})
	}
}

func TestABodyThatSaysNullDeletesNothingInAnotherFormat(t *testing.T) {
	t.Parallel()
	options := defaults()
	options.Value.Encoder, options.Value.Differs = plain.String{}, true
	assert.Equal(t, "orders k null", outcome(apply(t, compile(t, `[]`).NewChain(options), order("k", "null\n"))))
	assert.Equal(t, "orders k <null>", outcome(apply(t, compile(t, `[]`).NewChain(options), order("k", absent))))
}

func TestAStructuredEventHasItsContentTypeWhileItIsOne(t *testing.T) {
	t.Parallel()
	const structured = "Application/CloudEvents+JSON; charset=utf-8"
	for steps, want := range map[string]string{
		`[{mask: {fields: [card]}, at: data}]`: structured,
		`[extract: {field: data}]`:             "application/json",
	} {
		lifted := order("k", `{"specversion":"1.0","data":{"card":"4111"}}`)
		copied := lifted
		lifted.ContentType = []byte(structured)
		copied.Headers = []record.Header{{Key: []byte("Content-Type"), Value: []byte(structured)}}
		got := apply(t, compile(t, steps).NewChain(defaults()), lifted, copied).Records()
		assert.Equal(t, want, string(got[0].ContentType), steps)
		assert.Equal(t, want, string(got[1].Headers[0].Value), steps)
		assert.Equal(t, structured, string(copied.Headers[0].Value), "the source's own")
	}
}
