package kafkatxn

import (
	"encoding/hex"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/components/commit"
)

func TestScanPagesThroughOneScopeInOrder(t *testing.T) {
	const prefix, keys = "app||{lane}saga/", 150_000
	table := newTable(nil, 0)
	for n := range keys {
		table.set(change{key: fmt.Sprintf("%s%06d", prefix, n), entry: entry{value: fmt.Append(nil, n), etag: "e"}})
	}
	for key, expires := range map[string]int64{"app||{other}saga/1": 0, "app||{lane}timer/1": 0, prefix + "expired": 1} {
		table.set(change{key: key, entry: entry{value: []byte("x"), etag: "e", expires: expires}})
	}
	seen := 0
	for last := []byte(nil); ; {
		page, err := scan(table, prefix, commit.ScanAfter+hex.EncodeToString(last))
		require.NoError(t, err)
		if page.Data == nil {
			break
		}
		require.NoError(t, commit.EachRecord(page.Data, func(r *commit.Record) error {
			if last = r.Key; string(r.Key) != fmt.Sprintf("%06d", seen) || string(r.Value) != fmt.Sprint(seen) {
				return fmt.Errorf("entry %d is %s: %s", seen, r.Key, r.Value)
			}
			seen++
			return nil
		}))
	}
	require.Equal(t, keys, seen)
}
