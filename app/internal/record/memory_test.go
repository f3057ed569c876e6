package record

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMemoryStaysLargeOnlyWhileRecordsAre(t *testing.T) {
	var m Memory
	m.Members(100_000)
	m.Reset()
	assert.Equal(t, 100_000, cap(m.members))
	m.Members(10)
	m.Reset()
	assert.Zero(t, cap(m.members))
	assert.NotNil(t, m.Members(0))
}
