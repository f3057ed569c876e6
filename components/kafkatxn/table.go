package kafkatxn

import (
	"encoding/binary"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// table is one partition of the state topic as read so far. It does no I/O.
//
// It takes uncommitted records and follows the transaction markers itself. A read-committed
// consumer would make every scope of the partition wait for one dead writer's transaction.
type table struct {
	topic     *stateTopic
	partition int32

	mu      sync.RWMutex
	entries map[string]entry
	open    map[int64]*openTransaction // by producer id
	next    int64
	readAt  time.Time
}

type openTransaction struct {
	scope   string
	first   int64
	changes []change
}

func newTable(topic *stateTopic, partition int32) *table {
	return &table{
		topic: topic, partition: partition, readAt: time.Now(),
		entries: map[string]entry{}, open: map[int64]*openTransaction{},
	}
}

func (t *table) get(key string) (entry, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	found, ok := t.entries[key]
	if !ok || found.expired() {
		return entry{}, false
	}
	return found, true
}

// keysAfter lists those with a prefix that sort after last.
func (t *table) keysAfter(prefix, last string) (keys []string) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for key := range t.entries {
		if strings.HasPrefix(key, prefix) && key > last {
			keys = append(keys, key)
		}
	}
	return keys
}

// expiredKeys lists those of one scope.
func (t *table) expiredKeys(scope string) (keys []string) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for key, e := range t.entries {
		if e.expired() && scopeOf(key) == scope {
			keys = append(keys, key)
		}
	}
	return keys
}

func (t *table) etag(key string) string {
	found, _ := t.get(key)
	return found.etag
}

func (t *table) progress() (next int64, readAt time.Time) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.next, t.readAt
}

// settled reports whether all that scope wrote below end is known to be committed or aborted.
func (t *table) settled(scope string, end int64) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, txn := range t.open {
		if txn.scope == scope && txn.first < end {
			return false
		}
	}
	return t.next >= end
}

// holdsState reports whether any key is a user's.
func (t *table) holdsState() bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for key := range t.entries {
		if !strings.HasPrefix(key, ownKeyPrefix) {
			return true
		}
	}
	return false
}

// apply takes the records of a fetch that ended at next.
func (t *table) apply(records []*kgo.Record, next int64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range records {
		if r.Attrs.IsControl() {
			t.end(r.ProducerID, isCommitMarker(r.Key))
			continue
		}
		c, err := changeFrom(r)
		if err != nil {
			return err
		}
		if r.Attrs.IsTransactional() {
			t.hold(r.ProducerID, r.Offset, c)
		} else {
			t.set(c)
		}
	}
	t.next, t.readAt = next, time.Now()
	return nil
}

// A marker's key is a version and a type, of 16 bits each.
func isCommitMarker(key []byte) bool {
	return len(key) >= 4 && kmsg.ControlRecordKeyType(binary.BigEndian.Uint16(key[2:])) == kmsg.ControlRecordKeyTypeCommit
}

func (t *table) hold(producer, offset int64, c change) {
	txn := t.open[producer]
	if txn == nil {
		txn = &openTransaction{scope: scopeOf(c.key), first: offset}
		t.open[producer] = txn
	}
	txn.changes = append(txn.changes, c)
}

func (t *table) end(producer int64, committed bool) {
	if txn := t.open[producer]; txn != nil && committed {
		for _, c := range txn.changes {
			t.set(c)
		}
	}
	delete(t.open, producer)
}

func (t *table) set(c change) {
	if c.etag == absent {
		delete(t.entries, c.key)
	} else {
		t.entries[c.key] = c.entry
	}
}
