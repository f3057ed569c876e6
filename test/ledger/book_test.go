package ledger

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheBookNoticesEachKindOfFault(t *testing.T) {
	b := book{accounts: map[string]*account{}}
	began := time.Now()
	for i, entry := range []struct {
		partition int32
		n         int
		id        string
	}{{0, 0, "a"}, {0, 3, "d"}, {1, 1, "b"}, {0, 2, "c"}, {0, 0, "a"}, {0, 0, "other"}, {0, 9, "z"}} {
		event := fmt.Appendf(nil, `{"id":%q,"source":"/s","data":{"stream":"s","n":%d,"padding":""}}`, entry.id, entry.n)
		b.enter(entry.partition, event, began.Add(time.Duration(i)*time.Second))
	}
	b.enter(0, []byte("noise"), began)
	require.Equal(t, Report{Records: 8, Lost: 3, Doubled: 2, Reordered: 1, Renamed: 1, Foreign: 2, LongestStall: 3 * time.Second},
		b.close(map[string]int{"s": 5, "silent": 2}))
}
