package kafkatxn

import (
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/dapr/components-contrib/state"

	"sluice/components/commit"
)

const (
	// scanPageBytes and one more largest value fit daprd's default limit on a message.
	scanPageBytes = 2 << 20
	scanPageKeys  = 8 << 10
)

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
	for _, key := range t.keysAfter(prefix, prefix+string(after), scanPageKeys) {
		if len(page) > scanPageBytes {
			break
		}
		if found, ok := t.get(key); ok {
			page = commit.AppendRecord(page, &commit.Record{Key: []byte(key[len(prefix):]), Value: found.value})
		}
	}
	return &state.GetResponse{Data: page}, nil
}
