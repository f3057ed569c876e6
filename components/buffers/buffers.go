// Package buffers recycles byte slices by size, so that a small job never holds a large job's memory.
// gRPC's pool would do, but it clears each buffer that it hands out.
package buffers

import (
	"math/bits"
	"sync"
)

// The sizes are 1 KiB, 1.5 KiB, 2 KiB, 3 KiB and so on to 16 MiB. Larger buffers are made to measure.
const (
	smallestBits = 10
	classes      = 29
)

var pools [classes]sync.Pool

func sizeOf(class int) int { return (2 + class%2) << (smallestBits - 1 + class/2) }

// classWithin is that of the largest size up to size, or negative.
func classWithin(size int) int {
	top := bits.Len(uint(size)) - 1
	if top < smallestBits {
		return -1
	}
	return 2*(top-smallestBits) + size>>(top-1)&1
}

// Get gives an empty buffer with room for size bytes or more. Its spare capacity is not zeroed.
func Get(size int) []byte {
	class := classWithin(max(size, 1)-1) + 1
	if class >= classes {
		return make([]byte, 0, size)
	}
	if spare, ok := pools[class].Get().(*[]byte); ok {
		return (*spare)[:0]
	}
	return make([]byte, 0, sizeOf(class))
}

// Put takes back a buffer that nothing points into any more.
func Put(buffer []byte) {
	if class := classWithin(cap(buffer)); class >= 0 && class < classes {
		pools[class].Put(&buffer)
	}
}

// Move gives the bytes of a buffer in one of that size or more, and takes the old one back.
func Move(buffer []byte, size int) []byte {
	defer Put(buffer)
	return append(Get(size), buffer...)
}
