package kafkatxn

import (
	"encoding/binary"
	"maps"
	"slices"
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

	mu sync.RWMutex
	// entries are packed, under the two parts that splitKey gives, because a lane may have a million.
	entries  map[string]map[string]string
	expiries map[string]int64
	// sorted has the keys of a group of entries from a scan until the group's next change.
	sorted map[string][]string
	open   map[int64]*openTransaction // by producer id
	next   int64
	readAt time.Time
}

type openTransaction struct {
	scope   string
	first   int64
	seenAt  time.Time
	changes []change
}

func newTable(topic *stateTopic, partition int32) *table {
	return &table{
		topic: topic, partition: partition, readAt: time.Now(),
		entries: map[string]map[string]string{}, expiries: map[string]int64{}, sorted: map[string][]string{},
		open: map[int64]*openTransaction{},
	}
}

func (t *table) get(key string) (entry, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	head, rest := splitKey(key)
	packed, ok := t.entries[head][rest]
	if !ok {
		return entry{}, false
	}
	etag, value := unpackEntry(packed)
	found := entry{value: []byte(value), etag: etag, expires: t.expiries[key]}
	if found.expired() {
		return entry{}, false
	}
	return found, true
}

// visitAfter shows, in order, a scope's entries whose keys have a prefix and sort after last, until
// visit says no. The prefix holds the scope, and both last and what visit gets come without the prefix.
func (t *table) visitAfter(prefix, last string, visit func(key, value string) (more bool)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	head, prefix := splitKey(prefix)
	group := t.entries[head]
	if t.sorted[head] == nil {
		t.sorted[head] = slices.AppendSeq(make([]string, 0, len(group)), maps.Keys(group))
		slices.Sort(t.sorted[head])
	}
	keys := t.sorted[head]
	at, isLast := slices.BinarySearch(keys, prefix+last)
	if isLast {
		at++
	}
	for _, key := range keys[at:] {
		if !strings.HasPrefix(key, prefix) {
			break
		}
		if len(t.expiries) > 0 && (entry{expires: t.expiries[head+key]}).expired() {
			continue
		}
		if _, value := unpackEntry(group[key]); !visit(key[len(prefix):], value) {
			return
		}
	}
}

// expiredKeys lists those of one scope.
func (t *table) expiredKeys(scope string) (keys []string) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for key, expires := range t.expiries {
		if (entry{expires: expires}).expired() && scopeOf(key) == scope {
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

// openSince tells when a transaction of scope that has not ended was first read.
func (t *table) openSince(scope string) (_ time.Time, open bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, txn := range t.open {
		if txn.scope == scope {
			return txn.seenAt, true
		}
	}
	return time.Time{}, false
}

// holdsState reports whether any key is a user's.
func (t *table) holdsState() bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for head, group := range t.entries {
		for rest := range group {
			if !strings.HasPrefix(head+rest, ownKeyPrefix) {
				return true
			}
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
		txn = &openTransaction{scope: scopeOf(c.key), first: offset, seenAt: time.Now()}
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
	if delete(t.expiries, c.key); c.expires != 0 && c.etag != absent {
		t.expiries[c.key] = c.expires
	}
	head, rest := splitKey(c.key)
	delete(t.sorted, head)
	group := t.entries[head]
	if c.etag == absent {
		if delete(group, rest); len(group) == 0 {
			delete(t.entries, head)
		}
		return
	}
	if group == nil {
		group = map[string]string{}
		t.entries[strings.Clone(head)] = group
	}
	rest, packed := packEntry(rest, c.entry)
	group[rest] = packed
}
