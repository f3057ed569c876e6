package mongodb

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/app/internal/config"
	"sluice/app/internal/format/json"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/test/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var origin = &record.Origin{Name: "orders", Partition: "orders-0", URI: "/kafka/orders/0"}

// records reads JSON bodies. One that begins with "-" is the key of a tombstone.
func records(bodies ...string) (all []record.Record) {
	for i, body := range bodies {
		r := record.Record{Origin: origin, Offset: int64(i), Stamp: []byte("stamp"), Decoded: new(record.Decoded)}
		if key, isTombstone := strings.CutPrefix(body, "-"); isTombstone {
			r.Key, r.Decoded.Key = []byte(key), must(json.Parse([]byte(key)))
		} else {
			r.Value, r.Decoded.Value = []byte(body), must(json.Parse([]byte(body)))
		}
		all = append(all, r)
	}
	return all
}

// fixture is a database of its own, and settings that write to it.
type fixture struct {
	config.MongoDB
	t        testing.TB
	database *mongo.Database
	tls      *tls.Config
	// claimErr is what the state store says to a commit.
	claimErr error
}

func newFixture(t testing.TB, server *stack.MongoDB, keys ...string) *fixture {
	f := &fixture{t: t, database: server.Database(t)}
	f.MongoDB = config.MongoDB{
		URI: config.Literal(server.URI()), Database: f.database.Name(), Collection: "$source", Keys: keys,
		Write: "merge", OnTombstone: "delete", CreateIndex: true, BatchSize: 1000, WriteTimeout: time.Minute,
	}
	return f
}

func shared(t *testing.T, keys ...string) *fixture {
	t.Parallel()
	return newFixture(t, stack.SharedMongoDB(t), keys...)
}

func (f *fixture) client() *Client {
	settings := f.MongoDB
	return New(&settings, "app.orders", func(context.Context) (*tls.Config, error) { return f.tls, nil })
}

func (f *fixture) open(lane string) (sink *Sink, stop func(), err error) {
	ctx, cancel := context.WithCancel(f.t.Context())
	client := f.client()
	stop = func() { cancel(); client.Close() }
	f.t.Cleanup(stop)
	sink, err = client.NewSink(ctx, &pipeline.Session{
		Lane: lane, Log: slog.New(slog.DiscardHandler),
		Commit: func(context.Context, func(*pipeline.Effects) error) error { return f.claimErr },
	})
	return sink, stop, err
}

// write runs a session from start to end, and gives the causes of its bad records by their places.
func (f *fixture) write(all []record.Record) (bad map[int]string) {
	f.t.Helper()
	sink, stop, err := f.open("lane")
	require.NoError(f.t, err)
	defer stop()
	for done := 0; done < len(all); done++ {
		n, err := sink.Write(f.t.Context(), all[done:], nil)
		if done += n; !errors.As(err, new(*pipeline.BadRecordError)) {
			require.NoError(f.t, err)
			require.Len(f.t, all, done)
			break
		}
		if bad == nil {
			bad = map[int]string{}
		}
		bad[done] = err.Error()
	}
	return bad
}

func (f *fixture) run(command string) {
	var parsed bson.D
	require.NoError(f.t, bson.UnmarshalExtJSON([]byte(command), false, &parsed))
	require.NoError(f.t, f.database.RunCommand(f.t.Context(), parsed).Err())
}

// documents gives those of a collection as relaxed extended JSON, without the ids that sluice made.
func (f *fixture) documents(collection string) (all []string) {
	cursor := must(f.database.Collection(collection).Find(f.t.Context(), bson.M{}, options.Find().SetSort(bson.M{"_id": 1})))
	var found []bson.D
	require.NoError(f.t, cursor.All(f.t.Context(), &found))
	for _, document := range found {
		if _, made := document[0].Value.(bson.ObjectID); made {
			document = document[1:]
		}
		all = append(all, string(must(bson.MarshalExtJSON(document, false, false))))
	}
	return all
}

func (f *fixture) requireDocuments(want ...string) {
	f.t.Helper()
	require.ElementsMatch(f.t, want, f.documents("orders"))
}
