package mongodb

import (
	"bytes"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"sluice/app/internal/record"
)

const document = bsoncore.TypeEmbeddedDocument

// statements appends the fields of the statement that a record becomes in a write command.
type statements struct {
	pipeline string
	keys     []string
	merge    bool

	// found are the current record's keys, as findKeys left them.
	found   []*record.Value
	scratch []byte
}

func (s *statements) findKeys(r *record.Record) (err error) {
	if r.Value != nil && r.Decoded.Value.Kind != record.Object {
		return errors.New("its value is not an object, so it cannot be a document; put it into a field with a transform")
	}
	s.found = s.found[:0]
	for _, name := range s.keys {
		var key *record.Value
		if r.Value == nil {
			key, err = tombstoneKey(r, name, len(s.keys) == 1)
		} else {
			key, err = keyOf(&r.Decoded.Value, name)
		}
		if err != nil {
			return err
		}
		s.found = append(s.found, key)
	}
	return nil
}

// appendFields refuses the names that would act differently on an insert and an update.
func (s *statements) appendFields(to []byte, r *record.Record) (_ []byte, err error) {
	members := r.Decoded.Value.Members
	for i := 0; i < len(members) && err == nil; i++ {
		switch name := members[i].Name; {
		case len(name) > 0 && name[0] == '$':
			err = fmt.Errorf("MongoDB would read the field name %.64q as an operator; rename or drop the field", name)
		case s.merge && (len(name) == 0 || bytes.IndexByte(name, '.') >= 0):
			err = fmt.Errorf("a merge would read the field name %.64q as a path; rename or drop the field, or set write: replace", name)
		default:
			to, err = appendField(to, name, &members[i].Value, 1)
		}
	}
	return to, err
}

func hasID(r *record.Record) bool { return r.Decoded.Value.Field(idField) != nil }

// recordID is the same on a replay, and differs between pipelines that insert into one collection.
func (s *statements) recordID(r *record.Record) bson.ObjectID {
	s.scratch = append(append(s.scratch[:0], s.pipeline...), 0)
	s.scratch = append(append(append(s.scratch, r.Origin.URI...), 0), r.Stamp...)
	return hashedID(s.scratch, r.Offset)
}

func (s *statements) appendInsert(to []byte, r *record.Record) (_ []byte, err error) {
	if !hasID(r) {
		to = bsoncore.AppendObjectIDElement(to, idField, s.recordID(r))
	} else if _, err := keyOf(&r.Decoded.Value, idField); err != nil {
		return to, err
	}
	return s.appendFields(to, r)
}

// appendReinsert is appendInsert for a document that may be there already.
func (s *statements) appendReinsert(to []byte, r *record.Record) (_ []byte, err error) {
	to, filter := open(to, document, "q")
	if own := r.Decoded.Value.Field(idField); own == nil {
		to = bsoncore.AppendObjectIDElement(to, idField, s.recordID(r))
	} else if to, err = appendCondition(to, idField, own); err != nil {
		return to, err
	}
	to, update := open(end(to, filter), document, "u")
	to, err = s.appendInsert(to, r)
	return bsoncore.AppendBooleanElement(end(to, update), "upsert", true), err
}

func (s *statements) appendFilter(to []byte) (_ []byte, err error) {
	to, filter := open(to, document, "q")
	for i := 0; i < len(s.keys) && err == nil; i++ {
		to, err = appendCondition(to, s.keys[i], s.found[i])
	}
	return end(to, filter), err
}

// appendUpsert can give a new document an id made of its keys. That stands in for a unique index:
// of two lanes that create one document at once, the second fails, and then finds the first's.
func (s *statements) appendUpsert(to []byte, r *record.Record, idFromKeys bool) (_ []byte, err error) {
	start := len(to)
	if to, err = s.appendFilter(to); err != nil {
		return to, err
	}
	var id bson.ObjectID
	if idFromKeys = idFromKeys && !hasID(r); idFromKeys {
		id = hashedID(to[start:], 0)
	}
	switch {
	case s.merge:
		to, err = s.appendMerge(to, r, idFromKeys, id)
	case idFromKeys:
		to, err = s.appendReplaceKeepingID(to, r, id)
	default:
		var update int32
		to, update = open(to, document, "u")
		to, err = s.appendFields(to, r)
		to = end(to, update)
	}
	return bsoncore.AppendBooleanElement(to, "upsert", true), err
}

func (s *statements) appendMerge(to []byte, r *record.Record, withID bool, id bson.ObjectID) (_ []byte, err error) {
	to, update := open(to, document, "u")
	to, set := open(to, document, "$set")
	to, err = s.appendFields(to, r)
	to = end(to, set)
	if withID {
		to, set = open(to, document, "$setOnInsert")
		to = end(bsoncore.AppendObjectIDElement(to, idField, id), set)
	}
	return end(to, update), err
}

// appendReplaceKeepingID needs a pipeline, because a plain replacement cannot name an id for a new document alone:
//
//	[{$replaceWith: {$mergeObjects: [{_id: {$ifNull: ["$_id", id]}}, {$literal: fields}]}}]
func (s *statements) appendReplaceKeepingID(to []byte, r *record.Record, id bson.ObjectID) (_ []byte, err error) {
	to, stages := open(to, bsoncore.TypeArray, "u")
	to, stage := open(to, document, "0")
	to, replacement := open(to, document, "$replaceWith")
	to, parts := open(to, bsoncore.TypeArray, "$mergeObjects")

	to, part := open(to, document, "0")
	to, field := open(to, document, idField)
	to, choices := open(to, bsoncore.TypeArray, "$ifNull")
	to = bsoncore.AppendObjectIDElement(bsoncore.AppendStringElement(to, "0", "$"+idField), "1", id)
	to = end(end(end(to, choices), field), part)

	to, part = open(to, document, "1")
	to, literal := open(to, document, "$literal")
	to, err = s.appendFields(to, r)
	return end(end(end(end(end(end(to, literal), part), parts), replacement), stage), stages), err
}

func (s *statements) appendDelete(to []byte, r *record.Record) (_ []byte, err error) {
	key := s.found[0]
	if other, ok := otherSpelling(key); ok && key == &r.Decoded.Key {
		var filter, condition int32
		to, filter = open(to, document, "q")
		to, condition = open(to, document, s.keys[0])
		to, err = appendField(to, []byte("$in"), &record.Value{Kind: record.Array, Members: []record.Member{{Value: *key}, {Value: other}}}, 1)
		to = end(end(to, condition), filter)
	} else {
		to, err = s.appendFilter(to)
	}
	// With no limit a replay finds nothing more to delete.
	return bsoncore.AppendInt32Element(to, "limit", 0), err
}
