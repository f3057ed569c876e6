package mongodb

import (
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"sluice/app/internal/config"
	"sluice/app/internal/record"
)

// An insert costs the server a quarter of an upsert. So while a sink's ids turn out to be new, it creates
// the documents by inserts, and leaves to upserts whatever follows the first that fails.
//
// Such an insert, if late, would bring back a deleted document. The insert command takes no guard, so
// these go in a bulkWrite, behind a delete of nothing that evaluates it.
var create = verb{"bulkWrite", "ops"}

// bulkWriteWireVersion is that of MongoDB 8.0.
const bulkWriteWireVersion = 25

// canCreate reports whether an insert that succeeds leaves just what the upsert would have. A merge
// orders the fields otherwise, and shards do not keep ids unique among them.
func (s server) canCreate(settings *config.MongoDB) bool {
	return settings.Write == "replace" && slices.Equal(settings.Keys, []string{idField}) && s.MaxWireVersion >= bulkWriteWireVersion && !s.isSharded()
}

// appendCreateHead begins a bulkWrite, up to and with the operation that guards it.
func appendCreateHead(to []byte, namespace string) (_ []byte, list int32) {
	to = bsoncore.AppendBooleanElement(bsoncore.AppendInt32Element(to, create.command, 1), "errorsOnly", true)
	to = bsoncore.AppendArrayElement(to, "nsInfo", bsoncore.NewArrayBuilder().
		AppendDocument(bsoncore.NewDocumentBuilder().AppendString("ns", namespace).Build()).Build())
	to, list = open(to, bsoncore.TypeArray, create.field)
	to, guard := open(to, document, "0")
	to, filter := open(bsoncore.AppendInt32Element(to, "delete", 0), document, "filter")
	to, condition := open(to, document, idField)
	to, none := open(to, bsoncore.TypeArray, "$in")
	return end(end(end(end(to, none), condition), filter), guard), list
}

func (s *statements) appendCreate(to []byte, r *record.Record) ([]byte, error) {
	to, fields := open(bsoncore.AppendInt32Element(to, "insert", 0), document, "document")
	to, err := s.appendFields(to, r)
	return end(to, fields), err
}

// createFailure gives the operation at which a bulkWrite stopped as the older commands do. The guard counts as the first record.
func createFailure(reply bson.Raw) error {
	failure, failed := reply.Lookup("cursor", "firstBatch", "0").DocumentOK()
	if !failed {
		return nil
	}
	var at struct {
		Idx, Code int
		Errmsg    string
	}
	if err := bson.Unmarshal(failure, &at); err != nil {
		return err
	}
	return mongo.WriteException{WriteErrors: mongo.WriteErrors{{Index: max(at.Idx-1, 0), Code: at.Code, Message: at.Errmsg}}}
}

// createdAll reports whether each statement of an update found no document.
func createdAll(reply bson.Raw, statements int) bool {
	_, err := reply.LookupErr("upserted", strconv.Itoa(statements-1))
	return err == nil
}
