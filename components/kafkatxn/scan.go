package kafkatxn

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/dapr/components-contrib/state"

	"sluice/components/commit"
)

// scanPageBytes and one more largest value fit daprd's default limit on a message.
const scanPageBytes = 2 << 20

// scan answers a Get that is marked by commit.ScanKey.
func scan(t *table, prefix, cursor string) (*state.GetResponse, error) {
	after, err := hex.DecodeString(strings.TrimPrefix(cursor, commit.ScanAfter))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", commit.ScanKey, err)
	}
	keys := t.keysAfter(prefix, prefix+string(after))
	slices.Sort(keys)
	var page []byte
	for _, key := range keys {
		if len(page) > scanPageBytes {
			break
		}
		if found, ok := t.get(key); ok && scopeOf(key) == scopeOf(prefix) {
			page = commit.AppendRecord(page, &commit.Record{Key: []byte(key[len(prefix):]), Value: found.value})
		}
	}
	return &state.GetResponse{Data: page}, nil
}
