package rabbitmq

import (
	"sync/atomic"

	"sluice/components/buffers"
)

const smallestBlock = 64 << 10

// block is memory that records point into. It is counted, because one chunk may feed several
// batches and one batch may span several blocks. Bytes once handed out are never written again.
type block struct {
	bytes []byte
	users atomic.Int32
}

func newBlock(size int) *block {
	b := &block{bytes: buffers.Get(max(size, smallestBlock))}
	b.users.Store(1)
	return b
}

func (b *block) release() {
	if b.users.Add(-1) == 0 {
		buffers.Put(b.bytes)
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
