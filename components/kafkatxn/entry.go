package kafkatxn

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dapr/components-contrib/state"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/components/commit"
)

const (
	// A largest key and value together fit Kafka's default max.message.bytes.
	maxKeyBytes   = 8 << 10
	maxValueBytes = commit.MaxValueBytes

	// formatVersion is in the header of every record of the state topic.
	formatVersion = "1"
	versionHeader = "version"
	etagHeader    = "etag"
	expiresHeader = "expires"

	// daprd joins a prefix and a key with two bars and allows them in neither, so it never makes these.
	ownKeyPrefix = "||||"
	layoutKey    = ownKeyPrefix + "partitions"
	barrierKey   = ownKeyPrefix + "barrier"

	ownETag = "-"

	// absent is the ETag of a key that has no value.
	absent = ""
)

// entry is what a key holds.
type entry struct {
	value   []byte
	etag    string
	expires int64 // Unix milliseconds, or 0 for never
}

func (e entry) expired() bool { return e.expires != 0 && e.expires <= time.Now().UnixMilli() }

// packEntry puts a key, an ETag and a value in one allocation.
func packEntry(key string, e entry) (sameKey, packed string) {
	var memory [binary.MaxVarintLen64]byte
	length := binary.AppendUvarint(memory[:0], uint64(len(e.etag)))
	all := key + string(length) + e.etag + string(e.value)
	return all[:len(key)], all[len(key):]
}

func unpackEntry(packed string) (etag, value string) {
	length, width := binary.Uvarint([]byte(packed[:min(len(packed), binary.MaxVarintLen64)]))
	end := width + int(length)
	return packed[width:end], packed[end:]
}

// splitKey parts a key after its scope, if it begins with that.
func splitKey(key string) (head, rest string) {
	if scope := scopeOf(key); strings.HasPrefix(key, scope) {
		return scope, key[len(scope):]
	}
	return "", key
}

// change gives a key a new entry. One whose etag is absent deletes the key.
type change struct {
	key string
	entry
	expect *string // the ETag that the key must have, or nil for any
}

// scopeOf gives daprd's key prefix and the key's text in braces, as in Redis Cluster.
func scopeOf(key string) string {
	var prefix string
	if name, rest, found := strings.Cut(key, "||"); found {
		prefix, key = name+"||", rest
	}
	_, rest, _ := strings.Cut(key, "{")
	if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
		return prefix + "{" + tag + "}"
	}
	return prefix
}

func (c *change) checkLimits() error {
	switch {
	case c.key == "" || strings.HasPrefix(c.key, ownKeyPrefix):
		return fmt.Errorf("a state key may not be empty or begin with %s", ownKeyPrefix)
	case len(c.key) > maxKeyBytes:
		return fmt.Errorf("a state key of %d bytes is over the limit of %d; use a shorter one", len(c.key), maxKeyBytes)
	case len(c.value) > maxValueBytes:
		return fmt.Errorf("the value of %q has %d bytes, over the limit of %d; split it over several keys", c.key, len(c.value), maxValueBytes)
	}
	return nil
}

// compareETags checks each change against the ETags that the ones before it would leave.
func compareETags(changes []change, stored func(key string) string) error {
	earlier := make(map[string]string, len(changes))
	for _, c := range changes {
		current, changed := earlier[c.key]
		if !changed {
			current = stored(c.key)
		}
		if c.expect != nil && *c.expect != current {
			return state.NewETagError(state.ETagMismatch, fmt.Errorf("key %q was changed by another write", c.key))
		}
		earlier[c.key] = c.etag
	}
	return nil
}

func (c *change) record() commit.Record {
	r := commit.Record{Key: []byte(c.key)}
	addHeader := func(name, value string) {
		r.Headers = append(r.Headers, commit.Header{Key: []byte(name), Value: []byte(value)})
	}
	addHeader(versionHeader, formatVersion)
	if c.etag != absent {
		// A nil value would be a tombstone.
		r.Value = append([]byte{}, c.value...)
		addHeader(etagHeader, c.etag)
	}
	if c.expires != 0 {
		addHeader(expiresHeader, strconv.FormatInt(c.expires, 10))
	}
	return r
}

// changeFrom gives a value that points into the record.
func changeFrom(r *kgo.Record) (change, error) {
	c := change{key: string(r.Key), entry: entry{value: r.Value}}
	var version string
	var err error
	for _, header := range r.Headers {
		switch header.Key {
		case versionHeader:
			version = string(header.Value)
		case etagHeader:
			c.etag = string(header.Value)
		case expiresHeader:
			c.expires, err = strconv.ParseInt(string(header.Value), 10, 64)
		}
	}
	switch {
	case version == "" || err != nil || (r.Value == nil) != (c.etag == absent):
		return c, damageError(fmt.Sprintf("state.kafka-txn did not write the record at offset %d of partition %d", r.Offset, r.Partition))
	case version != formatVersion:
		return c, newerFormatError(version)
	}
	return c, nil
}
