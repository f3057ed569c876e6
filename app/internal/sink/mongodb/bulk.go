package mongodb

import (
	"context"
	"fmt"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// bulkBytes bounds a command of several statements.
const bulkBytes = 4 << 20

// verb is a write command and the field that holds its statements.
type verb struct{ command, field string }

var (
	insert = verb{"insert", "documents"}
	update = verb{"update", "updates"}
	remove = verb{"delete", "deletes"}
)

// bulk is one ordered write command. The driver's own bulk writes would encode each statement again.
type bulk struct {
	verb    verb
	command []byte
	list    int32
	// own counts the statements at the start that stand for no record.
	own int
	// records holds the place of each statement's record.
	records []int
}

func (b *bulk) reset(v verb, database, collection string) {
	_, command := bsoncore.ReserveLength(b.command[:0])
	b.verb, b.own, b.records = v, 0, b.records[:0]
	if v == create {
		b.command, b.list = appendCreateHead(command, database+"."+collection)
		b.own = 1
		return
	}
	b.command, b.list = open(bsoncore.AppendStringElement(command, v.command, collection), bsoncore.TypeArray, v.field)
}

// add reports false if the statement has no room or is at fault.
func (b *bulk) add(record int, appendFields func([]byte) ([]byte, error)) (bool, error) {
	command := append(strconv.AppendInt(append(b.command, byte(document)), int64(b.own+len(b.records)), 10), 0)
	start, command := bsoncore.ReserveLength(command)
	command, err := appendFields(command)
	switch size := len(command) - int(start); {
	case err != nil:
		return false, err
	case size >= maxDocumentBytes:
		return false, fmt.Errorf("it comes to %d bytes, and MongoDB takes %d; drop some fields", size, maxDocumentBytes)
	case len(command) > bulkBytes && len(b.records) > 0:
		return false, nil
	}
	b.command, b.records = end(command, start), append(b.records, record)
	return true, nil
}

func (b *bulk) send(ctx context.Context, l *lease) (reply bson.Raw, err error) {
	command := end(b.command, b.list)
	// An insert without keys takes no guard and needs none: however late, it overwrites nothing.
	if b.verb != insert {
		command = bsoncore.AppendDocumentElement(command, "let", l.guard)
	}
	command = bsoncore.AppendInt64Element(command, "maxTimeMS", l.term.Milliseconds())
	command = bsoncore.AppendDocumentElement(command, "writeConcern", l.writeConcern)
	if whole := bson.Raw(end(command, 0)); b.verb != create {
		reply, err = l.conn.run(ctx, whole)
	} else if reply, err = l.conn.runIn(ctx, l.conn.database.Client().Database("admin"), whole); err == nil {
		err = createFailure(reply)
	}
	if _, answered := failedStatement(err); err != nil && !answered && !isLate(err) {
		l.inDoubt = true
	}
	return reply, err
}
