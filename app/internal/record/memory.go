package record

// Limits on one decoded key or body, in every format.
const (
	MaxDepth  = 512
	MaxValues = 2_000_000
)

// Memory lends the values of one batch their members and text, so that a record allocates nothing.
type Memory struct {
	members slab[Member]
	text    slab[byte]
}

// Members gives an empty slice with room for n.
func (m *Memory) Members(n int) []Member { return m.members.take(n) }

// Text gives an empty slice with room for n.
func (m *Memory) Text(n int) []byte { return m.text.take(n) }

// Reset takes back all that was lent.
func (m *Memory) Reset() {
	m.members.reset(1 << 15)
	m.text.reset(4 << 20)
}

type slab[T any] []T

// reset lets go of a large slab that was hardly used, so that one huge record does not hold memory for good.
func (s *slab[T]) reset(large int) {
	if cap(*s) > large && len(*s) < cap(*s)/16 {
		*s = nil
	}
	*s = (*s)[:0]
}

func (s *slab[T]) take(n int) []T {
	if *s == nil || cap(*s)-len(*s) < n {
		// What was lent stays where it is, and the next batch fits in the larger slab.
		*s = make([]T, 0, max(2*cap(*s), n, 64))
	}
	start := len(*s)
	*s = (*s)[:start+n]
	return (*s)[start : start : start+n]
}
