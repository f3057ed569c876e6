package mongodb

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
)

// reinspectAfter is how soon a sink notices that a collection was dropped, with its index.
const reinspectAfter = time.Minute

// collection is what a sink knows of one.
type collection struct {
	name string
	// unique says that an index keeps two documents from having the same keys.
	unique bool
	// collated says that keys may be equal though they are spelled differently.
	collated    bool
	inspectedAt time.Time
}

type description struct {
	Type    string
	Options struct{ Collation bson.Raw }
}

type index struct {
	Key                     bson.D
	Unique, Hidden          bool
	Collation               bson.Raw
	PartialFilterExpression bson.Raw `bson:"partialFilterExpression"`
}

// inspect also creates the index that the keys need.
func (c *connection) inspect(ctx context.Context, name string, settings *config.MongoDB, writeConcern bson.Raw) (*collection, error) {
	if name == leaseCollection {
		return nil, pipeline.Stop(fmt.Errorf("sluice keeps its leases in the collection %s; name another", name))
	}
	about, err := c.describe(ctx, name)
	if err != nil {
		return nil, err
	}
	if about.Type != "" && about.Type != "collection" {
		return nil, pipeline.Stop(fmt.Errorf("%s is of type %s, where a replay cannot be made harmless; name an ordinary collection", name, about.Type))
	}
	found := &collection{name: name, collated: about.Options.Collation != nil, inspectedAt: time.Now()}
	if len(settings.Keys) == 0 || slices.Contains(settings.Keys, idField) {
		found.unique = true
		return found, nil
	}
	indexes, err := c.indexes(ctx, name)
	if err != nil {
		return nil, err
	}
	served := false
	for _, i := range indexes {
		if i.PartialFilterExpression == nil && !i.Hidden && bytes.Equal(i.Collation, about.Options.Collation) {
			leading := i.leadingKeys(settings.Keys)
			found.unique = found.unique || i.Unique && leading == len(i.Key)
			served = served || found.unique || leading == len(settings.Keys)
		}
	}
	if !served && settings.CreateIndex {
		err = c.createIndex(ctx, name, settings.Keys, writeConcern)
	}
	return found, err
}

// leadingKeys counts the index's first fields that are keys, and can be looked up by their value.
func (i *index) leadingKeys(keys []string) int {
	for n, field := range i.Key {
		if kind, special := field.Value.(string); !slices.Contains(keys, field.Key) || special && kind != "hashed" {
			return n
		}
	}
	return len(i.Key)
}

// describe gives an empty description of a missing collection.
func (c *connection) describe(ctx context.Context, name string) (about description, err error) {
	reply, err := c.run(ctx, bson.D{{Key: "listCollections", Value: 1}, {Key: "filter", Value: bson.M{"name": name}}})
	if first, ok := reply.Lookup("cursor", "firstBatch", "0").DocumentOK(); ok {
		err = bson.Unmarshal(first, &about)
	}
	return about, err
}

func (c *connection) indexes(ctx context.Context, name string) (all []index, err error) {
	ctx, done := c.bound(ctx)
	defer done()
	var cursor *mongo.Cursor
	if cursor, err = c.database.Collection(name).Indexes().List(ctx); err == nil {
		err = cursor.All(ctx, &all)
	}
	return all, err
}

// createIndex makes none that is unique, which could refuse what other writers store. It waits for
// as long as the build takes.
func (c *connection) createIndex(ctx context.Context, name string, keys []string, writeConcern bson.Raw) error {
	var fields bson.D
	for _, key := range keys {
		fields = append(fields, bson.E{Key: key, Value: 1})
	}
	return c.database.RunCommand(ctx, bson.D{
		{Key: "createIndexes", Value: name},
		{Key: "indexes", Value: bson.A{bson.M{"key": fields, "name": strings.Join(keys, "_1_") + "_1"}}},
		{Key: "writeConcern", Value: writeConcern},
	}).Err()
}
