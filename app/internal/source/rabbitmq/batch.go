package rabbitmq

import (
	"slices"
	"sort"
	"sync"
	"unsafe"

	"sluice/app/internal/record"
	"sluice/app/internal/source/rabbitmq/amqp"
)

const (
	recordSize = int(unsafe.Sizeof(record.Record{}))
	// chunkOverhead is a chunk's stamp and mark.
	chunkOverhead = stampRoom + int(unsafe.Sizeof(mark{}))
)

type batch struct {
	records    []record.Record
	arena      amqp.Arena
	blocks     []*block
	marks      []mark
	start, end position
	// consumed counts the bytes passed, kept or not: a rejected record still pins its block.
	consumed int
}

// mark says which chunk the records from an index on came from.
type mark struct {
	index int
	chunk fingerprint
}

var batches = sync.Pool{New: func() any { return new(batch) }}

func newBatch(start position) *batch {
	b := batches.Get().(*batch)
	b.start = start
	return b
}

func (b *batch) size() int { return b.consumed + len(b.records)*recordSize + b.arena.Size() }

// add gives a zero record at the end. Release and dropLast keep the spare capacity zero.
func (b *batch) add() *record.Record {
	n := len(b.records)
	b.records = slices.Grow(b.records, 1)[:n+1]
	return &b.records[n]
}

func (b *batch) dropLast() {
	last := len(b.records) - 1
	b.records[last] = record.Record{}
	b.records = b.records[:last]
}

// pin keeps a block alive until Release. A repeat further back than two is merely counted twice.
func (b *batch) pin(memory *block) {
	if memory != nil && !slices.Contains(b.blocks[max(0, len(b.blocks)-2):], memory) {
		memory.users.Add(1)
		b.blocks = append(b.blocks, memory)
	}
}

func (b *batch) Records() []record.Record { return b.records }

func (b *batch) PositionAfter(n int) record.Position {
	switch n {
	case len(b.records):
		return b.end.encode()
	case 0:
		return b.start.encode()
	}
	following := sort.Search(len(b.marks), func(i int) bool { return b.marks[i].index >= n })
	return position{Offset: b.records[n-1].Offset + 1, Chunk: b.marks[following-1].chunk}.encode()
}

func (b *batch) Release() {
	for _, memory := range b.blocks {
		memory.release()
	}
	clear(b.blocks)
	clear(b.records)
	b.arena.Reset()
	b.records, b.blocks, b.marks, b.consumed = b.records[:0], b.blocks[:0], b.marks[:0], 0
	batches.Put(b)
}
