package kafkatxn

import (
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/dapr/components-contrib/state"

	"sluice/components/commit"
)

// scanPageBytes and one more largest value fit daprd's default limit on a message.
const scanPageBytes = 2 << 20

// glance answers a Get that is marked by commit.GlanceKey, from what has been read so far.
func (l *stateLog) glance(key string) *state.GetResponse {
	topic := l.topic.Load()
	if topic == nil {
		return &state.GetResponse{}
	}
	found, _ := topic.partitionOf(scopeOf(key)).table.Load().get(key)
	return &state.GetResponse{Data: found.value}
}

func (t *stateTopic) partitionOf(scope string) *partition {
	return t.partitions[crc32.ChecksumIEEE([]byte(scope))%uint32(len(t.partitions))]
}

// scan answers a Get that is marked by commit.ScanKey.
func scan(t *table, prefix, cursor string) (*state.GetResponse, error) {
	after, err := hex.DecodeString(strings.TrimPrefix(cursor, commit.ScanAfter))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", commit.ScanKey, err)
	}
	var page []byte
	var r commit.Record
	t.visitAfter(prefix, string(after), func(key, value string) bool {
		if len(page) > scanPageBytes/64 {
			// Growing step by step would allocate the page five times over.
			page = slices.Grow(page, scanPageBytes+scanPageBytes/64-len(page))
		}
		r.Key, r.Value = append(r.Key[:0], key...), append(slices.Grow(r.Value[:0], 1), value...)
		page = commit.AppendRecord(page, &r)
		return len(page) < scanPageBytes
	})
	return &state.GetResponse{Data: page}, nil
}
