package record

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

type numbered struct {
	records  []Record
	released bool
}

func (b *numbered) Records() []Record          { return b.records }
func (*numbered) PositionAfter(n int) Position { return Position(strconv.Itoa(n)) }
func (b *numbered) Release()                   { b.released = true }

func TestCopiesOfCopiesLeadBackToTheSource(t *testing.T) {
	keep := func(source Batch, wanted func(offset int64) bool) *Copies {
		c := new(Copies)
		originals := c.Begin(source)
		for i := range originals {
			if c.Add(&originals[i], i).Original = &originals[i]; !wanted(originals[i].Offset) {
				c.DropLast()
			}
		}
		return c
	}
	source := &numbered{records: []Record{{Offset: 0}, {Offset: 1}, {Offset: 2}, {Offset: 3}, {Offset: 4}}}
	last := keep(keep(source, func(offset int64) bool { return offset%2 == 0 }), func(offset int64) bool { return offset == 2 })
	require.Len(t, last.Records(), 1)
	require.Same(t, &source.records[2], last.Records()[0].AsRead())
	require.Equal(t, "2", string(last.PositionAfter(0)))
	require.Equal(t, "5", string(last.PositionAfter(1)))
	last.Release()
	require.True(t, source.released)
}
