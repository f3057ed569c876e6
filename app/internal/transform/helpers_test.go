package transform_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/app/internal/format/json"
	"sluice/app/internal/format/plain"
	"sluice/app/internal/record"
	"sluice/app/internal/transform"
	"sluice/test/replica"
)

// compile reads a YAML list of steps as a user's file is read.
func compile(t testing.TB, steps string) transform.Steps {
	t.Helper()
	text := replica.Components(replica.Embedded, "localhost:9092", "state", "") +
		replica.Pipeline("p", "streams: [orders]", "topic: $source", "transforms: "+steps)
	resources, err := config.Parse("p.yaml", text, "sluice", nil)
	require.NoError(t, err, steps)
	pipelines, err := resources.Pipelines(t.Context(), nil)
	require.NoError(t, err, steps)
	compiled, err := transform.Compile(pipelines[0].Transforms)
	require.NoError(t, err, steps)
	return compiled
}

// defaults are the options of a Kafka copy that names no format.
func defaults() transform.Options {
	return transform.Options{
		Key:   transform.Codec{Decoder: new(plain.Key), Encoder: new(plain.Key)},
		Value: transform.Codec{Decoder: new(json.Decoder), Encoder: json.Encoder{}},
		Topic: "$source", ToKafka: true, AppendJSON: json.Append,
	}
}

// sourceBatch's position is the number of its records that are done.
type sourceBatch struct {
	records  []record.Record
	released int
}

func (b *sourceBatch) Records() []record.Record            { return b.records }
func (b *sourceBatch) PositionAfter(n int) record.Position { return []byte(strconv.Itoa(n)) }
func (b *sourceBatch) Release()                            { b.released++ }

var orders = &record.Origin{Name: "orders", Partition: "orders-3", Index: 3}

// absent stands for a null key or value.
const absent = "<null>"

func bytesOf(text string) []byte {
	if text == absent {
		return nil
	}
	return []byte(text)
}

func textOf(data []byte) string {
	if data == nil {
		return absent
	}
	return string(data)
}

// order was made at 2022-02-09T20:40:00Z.
func order(key, value string) record.Record {
	return record.Record{Origin: orders, Offset: 7, Time: 1644439200000, Key: bytesOf(key), Value: bytesOf(value)}
}

func apply(t testing.TB, chain *transform.Chain, records ...record.Record) record.Batch {
	t.Helper()
	batch, err := chain.Apply(t.Context(), &sourceBatch{records: records})
	require.NoError(t, err)
	return batch
}

// outcome tells in one line what became of a record.
func outcome(batch record.Batch) string {
	defer batch.Release()
	if len(batch.Records()) == 0 {
		return "discarded"
	}
	r := batch.Records()[0]
	if r.Fault != nil {
		return "bad: " + r.Fault.Error()
	}
	text := fmt.Sprintf("%s %s %s", r.Origin.Name, textOf(r.Key), textOf(r.Value))
	for _, h := range r.Headers {
		text += fmt.Sprintf(" %s=%s", h.Key, textOf(h.Value))
	}
	return text
}
