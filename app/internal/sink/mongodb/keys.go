package mongodb

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"sluice/app/internal/record"
	"sluice/components/suggest"
)

const (
	idField = "_id"
	// maxNameCompared bounds the search for a near miss.
	maxNameCompared = 256
)

// keyOf refuses what would match more than one value: null also matches an absent field, and an
// array any document that holds it as an item.
func keyOf(object *record.Value, name string) (*record.Value, error) {
	switch key := object.Field(name); {
	case key == nil:
		return nil, missingKey(object, name)
	case key.Kind == record.Null:
		return nil, fmt.Errorf("its key field %q is null", name)
	case key.Kind == record.Array:
		return nil, fmt.Errorf("its key field %q is an array", name)
	default:
		return key, nil
	}
}

func missingKey(object *record.Value, name string) error {
	var names []string
	for _, m := range object.Members {
		if len(m.Name) <= maxNameCompared {
			names = append(names, string(m.Name))
		}
	}
	if len(names) == 0 {
		return fmt.Errorf("it lacks the key field %q", name)
	}
	return fmt.Errorf("it lacks the key field %q; the nearest that it has is %q", name, suggest.Nearest(name, names))
}

// tombstoneKey looks among the fields that transforms gave a tombstone, and then in the record's key.
// A plain key stands for the only key field.
func tombstoneKey(r *record.Record, name string, only bool) (*record.Value, error) {
	switch key := &r.Decoded.Key; {
	case r.Decoded.Value.Field(name) != nil && r.Decoded.Value.Field(name).Kind != record.Null:
		return keyOf(&r.Decoded.Value, name)
	case key.Kind == record.Object:
		return keyOf(key, name)
	case key.Kind == record.Null && r.Key != nil:
		return nil, errors.New("it is a tombstone whose key cannot be read; check the source's keyFormat")
	case key.Kind == record.Null:
		return nil, errors.New("it is a tombstone without a key, so it names no document; to pass over tombstones, set onTombstone: skip")
	case only && key.Kind != record.Array:
		return key, nil
	default:
		return nil, fmt.Errorf("it is a tombstone whose key has no field %q; to pass over tombstones, set onTombstone: skip", name)
	}
}

// otherSpelling gives the number that a plain key without a schema spells, or the reverse: the bytes
// 42 do not tell whether the field held 42 or "42".
func otherSpelling(key *record.Value) (other record.Value, ok bool) {
	whole, err := strconv.ParseInt(string(key.Text), 10, 64)
	switch {
	case err != nil || strconv.FormatInt(whole, 10) != string(key.Text):
		return other, false
	case key.Kind == record.Number:
		return record.Value{Kind: record.String, Text: key.Text}, true
	default:
		return record.Value{Kind: record.Int, Int: whole}, key.Kind == record.String
	}
}

var keySeed = maphash.MakeSeed()

// likeness is the same for any two values that MongoDB holds equal, and for a key's other spelling.
// Some that differ share it too.
func likeness(v *record.Value) uint64 {
	number := v.Float
	switch v.Kind {
	case record.Bool, record.Int:
		number = float64(v.Int)
	case record.Float:
	case record.Number, record.Decimal, record.String:
		if len(v.Text) == 0 || v.Text[0] > '9' {
			return maphash.Bytes(keySeed, v.Text)
		}
		if number = looseNumber(v.Text); math.IsNaN(number) {
			return maphash.Bytes(keySeed, v.Text)
		}
	case record.Bytes:
		return maphash.Bytes(keySeed, v.Text)
	case record.Array, record.Object:
		var sum uint64
		for i := range v.Members {
			sum = sum*31 + likeness(&v.Members[i].Value)
		}
		return sum
	default:
		return 0
	}
	if number == 0 || math.IsNaN(number) {
		return 0
	}
	return maphash.Comparable(keySeed, number)
}

func looseNumber(text []byte) float64 {
	number, err := strconv.ParseFloat(string(text), 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return math.NaN()
	}
	return number
}

// hashedID makes an id of text. Those with successive steps are neighbours in the index.
func hashedID(text []byte, step int64) (id bson.ObjectID) {
	sum := sha256.Sum256(text)
	copy(id[:4], sum[:])
	binary.BigEndian.PutUint64(id[4:], binary.BigEndian.Uint64(sum[4:])+uint64(step))
	return id
}

// appendCondition adds the test that a field equals a value, which is never read as an operator.
func appendCondition(to []byte, name string, key *record.Value) (_ []byte, err error) {
	if key.Kind != record.Object {
		return appendField(to, []byte(name), key, 1)
	}
	to, condition := open(to, bsoncore.TypeEmbeddedDocument, name)
	to, err = appendField(to, []byte("$eq"), key, 1)
	return end(to, condition), err
}
