package sinks

import (
	"fmt"
	"math/big"
	"testing"
	"time"

	"github.com/hamba/avro/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/test/harness"
	"sluice/test/replica"
	"sluice/test/stack"
)

// awaitDocuments takes them as canonical extended JSON, without their ids.
func (w *world) awaitDocuments(collection *mongo.Collection, want ...string) {
	w.T.Helper()
	harness.Eventually(w.T, func(t *assert.CollectT) {
		cursor, err := collection.Find(w.Ctx, bson.M{}, options.Find().SetProjection(bson.M{"_id": 0}))
		require.NoError(t, err)
		var found []bson.Raw
		require.NoError(t, cursor.All(w.Ctx, &found))
		var got []string
		for _, document := range found {
			text, err := bson.MarshalExtJSON(document, true, false)
			require.NoError(t, err)
			got = append(got, string(text))
		}
		require.ElementsMatch(t, want, got)
	})
}

func TestTheMongoDBExample(t *testing.T) {
	w, server := newWorld(t), stack.SharedMongoDB(t)
	database := server.Database(t)
	w.Pipe(w.Example("mongodb/orders.jsonl"), 0, "send", w.Name, "--create", "--id-field", "id", "--address", stack.SharedRabbitMQ(t).StreamAddr())
	r := w.start(w.example("mongodb",
		"mongodb://localhost:27017/", server.URI(), "shop.orders", w.Name, "database: shop", "database: "+database.Name(), "orders-to", w.Name))

	collection, want := database.Collection("orders"), []string{
		`{"order":"A-1","placed":{"$date":{"$numberLong":"1644439200000"}},"status":"shipped","total":{"$numberDouble":"19.9"}}`,
		`{"order":"A-2","customer":{"$numberLong":"9007199254740993"},"placed":{"$date":{"$numberLong":"1644525600000"}},"status":"placed"}`,
		`{"order":"A-3","placed":{"$date":{"$numberLong":"1644612000000"}},"status":"placed","total":{"$numberLong":"7"}}`,
	}
	w.awaitDocuments(collection, want...)
	require.Contains(t, string(w.Kafka.Read(w.Name+".errors", 1)[0].Value), "$unset")
	w.Kafka.Produce(w.Name, &kgo.Record{Key: []byte("A-3")})
	w.awaitDocuments(collection, want[:2]...)

	require.NoError(t, collection.Drop(w.Ctx))
	w.Sluice(0, "offsets", "set", w.Name+"-mongodb", "--to", "0", "--server", r.URL)
	w.awaitDocuments(collection, want[:2]...)
}

const paymentSchema = `{"type": "record", "name": "Payment", "fields": [
	{"name": "id", "type": "long"},
	{"name": "tries", "type": "int"},
	{"name": "amount", "type": {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 2}},
	{"name": "due", "type": {"type": "int", "logicalType": "date"}},
	{"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
	{"name": "note", "type": ["null", "string"]},
	{"name": "seals", "type": {"type": "array", "items": "bytes"}}]}`

// hamba/avro writes the records, and sluice reads them with another library. It runs beside daprd.
func TestAvroIsInsertedWithItsTypes(t *testing.T) {
	w, server, registry := newWorld(t), stack.SharedMongoDB(t), srfake.New()
	defer registry.Close()
	id, _, err := registry.RegisterSchema(w.Name+"-value", sr.Schema{Schema: paymentSchema})
	require.NoError(t, err)
	at := time.Date(2022, 2, 9, 20, 40, 0, 123e6, time.UTC)
	body, err := avro.Marshal(avro.MustParse(paymentSchema), map[string]any{
		"id": int64(1<<53 + 1), "tries": 2, "amount": big.NewRat(-1250, 100), "due": at.Truncate(24 * time.Hour), "at": at, "note": nil, "seals": [][]byte{{0xff}},
	})
	require.NoError(t, err)
	w.Kafka.Produce(w.Name, &kgo.Record{Value: append([]byte{0, 0, 0, 0, byte(id)}, body...)})

	database := server.Database(t)
	w.Configure(replica.Sidecar, fmt.Sprintf(`---
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: %[1]s}
spec:
  source: {kafka: {component: kafka, topics: [%[1]s], valueFormat: {type: avro, registry: {url: %q}}}}
  sink: {mongodb: {uri: %q, database: %s}}
  state: {component: offsets}
`, w.Name, registry.URL(), server.URI(), database.Name()))
	w.RunToEnd(replica.Sidecar, 0)
	w.awaitDocuments(database.Collection(w.Name), `{"id":{"$numberLong":"9007199254740993"},"tries":{"$numberInt":"2"},"amount":{"$numberDecimal":"-12.50"},`+
		`"due":{"$date":{"$numberLong":"1644364800000"}},"at":{"$date":{"$numberLong":"1644439200123"}},"note":null,"seals":[{"$binary":{"base64":"/w==","subType":"00"}}]}`)
}
