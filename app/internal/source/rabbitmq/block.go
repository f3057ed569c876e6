package rabbitmq

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

// Pooled blocks come in the powers of two from 64 KiB to 16 MiB. Larger ones are made to measure.
const (
	smallestBlockBits = 16
	blockSizes        = 9
)

var blockPools [blockSizes]sync.Pool

// block is memory that records point into. It is counted, because one chunk may feed several
// batches and one batch may span several blocks. Bytes once handed out are never written again.
type block struct {
	bytes []byte
	users atomic.Int32
	pool  *sync.Pool // nil if made to measure
}

func newBlock(size int) *block {
	var b *block
	if class := max(0, bits.Len(uint(max(size, 1)-1))-smallestBlockBits); class >= blockSizes {
		b = &block{bytes: make([]byte, 0, size)}
	} else if b, _ = blockPools[class].Get().(*block); b == nil {
		b = &block{bytes: make([]byte, 0, 1<<(class+smallestBlockBits)), pool: &blockPools[class]}
	}
	b.users.Store(1)
	return b
}

func (b *block) release() {
	if b.users.Add(-1) == 0 && b.pool != nil {
		b.bytes = b.bytes[:0]
		b.pool.Put(b)
	}
}

// shelf hands out the room in one block after another.
type shelf struct{ current *block }

func (s *shelf) take(size int) []byte {
	if s.current == nil || cap(s.current.bytes)-len(s.current.bytes) < size {
		s.clear()
		s.current = newBlock(size)
	}
	start := len(s.current.bytes)
	s.current.bytes = s.current.bytes[:start+size]
	return s.current.bytes[start : start+size : start+size]
}

// shed lets go of a block too large to keep while the stream is idle.
func (s *shelf) shed() {
	if s.current != nil && cap(s.current.bytes) > 1<<20 {
		s.clear()
	}
}

func (s *shelf) clear() {
	if s.current != nil {
		s.current.release()
		s.current = nil
	}
}
