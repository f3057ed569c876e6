package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	mongooptions "go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/test/stack"
)

func init() { addJob("mongodb", compareMongoDB) }

const (
	mongoDocuments = 60_000
	// mongoVersions are written of each document: the first creates it, and the rest replace it.
	mongoVersions = 2
	mongoGoal     = 1.5
	mongoDatabase = "bench"
)

// mongoArena has contenders replace documents by their ids, with upserts that wait for the journal.
type mongoArena struct {
	*arena
	server    *stack.MongoDB
	database  *mongo.Database
	source    string
	documents int
}

func compareMongoDB(ctx context.Context, a *arena, o options) (_ []row, err error) {
	m := &mongoArena{arena: a, documents: o.scaled(mongoDocuments/partitions) * partitions}
	if m.server, err = stack.StartMongoDB(ctx, stack.MongoDBOptions{}); err != nil {
		return nil, err
	}
	defer m.server.Stop()
	client, err := mongo.Connect(mongooptions.Client().ApplyURI(m.server.URI()))
	if err != nil {
		return nil, err
	}
	defer func() { _ = client.Disconnect(ctx) }()
	source, err := a.deal(ctx, mongoVersions*m.documents, partitions, func(r *kgo.Record, n int) {
		r.Key, r.Value = appendKey(nil, n%m.documents), m.body(n)
	})
	defer func() { err = errors.Join(err, removeAll(ctx, source)) }()
	if err != nil {
		return nil, err
	}
	m.database, m.source = client.Database(mongoDatabase), source.name
	peer, err := m.startWorker(ctx)
	if err != nil {
		return nil, err
	}
	defer peer.Kill()

	run := func(name string) (throughput, error) {
		if name == connectName {
			return m.measure(ctx, func(collection string) (job, error) { return m.startConnector(ctx, peer, collection) })
		}
		return m.measure(ctx, func(collection string) (job, error) { return m.startSink(ctx, collection) })
	}
	o.contenders = []string{connectName, embeddedName}
	for _, name := range []string{connectName, connectName} {
		result, err := run(name)
		if err != nil {
			return nil, fmt.Errorf("warming up %s: %w", name, err)
		}
		log.Printf("warm-up, %s: %s", name, result)
	}
	runs, err := alternate(o, run)
	if err != nil {
		return nil, err
	}
	return []row{rateRow("Upserts into MongoDB", runs[embeddedName], "MongoDB's Connect sink 2.0.1", runs[connectName], mongoGoal)}, nil
}

// body is order n as a version of its document.
func (m *mongoArena) body(n int) []byte {
	return append(fmt.Appendf(nil, `{"_id":%d,`, n%m.documents), appendBody(nil, n)[1:]...)
}

// measure times from the first document until each partition's last record shows, and then checks every document.
func (m *mongoArena) measure(ctx context.Context, start func(collection string) (job, error)) (result throughput, err error) {
	collection := m.database.Collection(m.newName())
	j, err := start(collection.Name())
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, j.stop(ctx), collection.Drop(ctx)) }()
	await := func(least int64, count func() (int64, error)) (n int64, at moment, err error) {
		for deadline := time.Now().Add(patience); err == nil; err = pause(ctx, 20*time.Millisecond) {
			if n, err = count(); err != nil || n >= least {
				break
			}
			if time.Now().After(deadline) {
				return n, at, j.explain(errors.New("the documents do not come"))
			}
		}
		cpu, cpuErr := m.readCPU(j)
		return n, moment{at: time.Now(), cpu: cpu}, errors.Join(err, cpuErr)
	}
	early, first, err := await(1, func() (int64, error) { return collection.EstimatedDocumentCount(ctx) })
	if err != nil {
		return result, err
	}
	records := mongoVersions * m.documents
	lastOnes := bson.M{"_id": bson.M{"$gte": m.documents - partitions}, "n": bson.M{"$gte": records - partitions}}
	_, last, err := await(partitions, func() (int64, error) { return collection.CountDocuments(ctx, lastOnes) })
	if err != nil {
		return result, err
	}
	result, err = j.between(first, last, records-int(early))
	return result, errors.Join(err, m.check(ctx, collection))
}

func (m *mongoArena) check(ctx context.Context, collection *mongo.Collection) error {
	cursor, err := collection.Find(ctx, bson.M{}, mongooptions.Find().SetSort(bson.M{"_id": 1}))
	if err != nil {
		return err
	}
	defer cursor.Close(ctx)
	id := 0
	for ; cursor.Next(ctx); id++ {
		text, err := bson.MarshalExtJSON(cursor.Current, false, false)
		if want := m.body((mongoVersions-1)*m.documents + id); err != nil || string(text) != string(want) {
			return errors.Join(err, fmt.Errorf("a document is %s, not %s", text, want))
		}
	}
	if id != m.documents {
		return errors.Join(cursor.Err(), fmt.Errorf("there are %d documents, not %d", id, m.documents))
	}
	return cursor.Err()
}

func (m *mongoArena) startSink(ctx context.Context, collection string) (job, error) {
	sink := fmt.Sprintf("mongodb: {uri: %q, database: %s, collection: %s, keys: [_id], write: replace}", m.server.URI(), mongoDatabase, collection)
	return m.startFromKafka(ctx, collection, "topics: ["+m.source+"]", "", sink)
}

// startWorker starts a Connect cluster of its own, with the sink as a plugin.
func (m *mongoArena) startWorker(ctx context.Context) (*worker, error) {
	classPath, err := stack.ClassPath(ctx, "mongodb-sink", "test/bench/mongodb/pom.xml")
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(m.dir, "mongodb")
	plugins := filepath.Join(dir, "plugins")
	if err := os.CopyFS(filepath.Join(plugins, "mongodb"), os.DirFS(filepath.Dir(classPath))); err != nil {
		return nil, err
	}
	return startWorker(ctx, m.Brokers, dir, "plugin.path="+plugins, "group.id=mongodb",
		"config.storage.topic=mongodb-configs", "offset.storage.topic=mongodb-offsets", "status.storage.topic=mongodb-status")
}

func (m *mongoArena) startConnector(ctx context.Context, peer *worker, collection string) (job, error) {
	return connect{peer, map[string]string{
		"connector.class": "com.mongodb.kafka.connect.MongoSinkConnector", "topics": m.source, "tasks.max": fmt.Sprint(partitions),
		"connection.uri": m.server.URI() + "?w=1&journal=true", "database": mongoDatabase, "collection": collection,
		"document.id.strategy": "com.mongodb.kafka.connect.sink.processor.id.strategy.ProvidedInValueStrategy",
		// The sink parses JSON text itself, which spares it the converter's tree.
		"key.converter": "org.apache.kafka.connect.storage.StringConverter", "value.converter": "org.apache.kafka.connect.storage.StringConverter",
		"consumer.override.max.poll.records": "1000",
	}}.start(ctx, m.source, collection)
}
