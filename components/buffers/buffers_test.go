package buffers

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestABufferHasRoomAndLittleToSpare(t *testing.T) {
	for class := range classes + 1 {
		for _, size := range []int{sizeOf(class) - 1, sizeOf(class), sizeOf(class) + 1} {
			buffer := Get(size)
			require.Empty(t, buffer)
			require.GreaterOrEqual(t, cap(buffer), size)
			require.LessOrEqual(t, cap(buffer), size*3/2)
			Put(append(buffer, 1))
		}
	}
}

func TestABufferOfAnySizeIsNeverGivenForALargerJob(t *testing.T) {
	for size := range 5000 {
		Put(make([]byte, size))
		require.Greater(t, cap(Get(size+1)), size)
	}
}

func TestMovingKeepsTheBytes(t *testing.T) {
	moved := Move(append(Get(3), "abc"...), 5000)
	require.Equal(t, "abc", string(moved))
	require.GreaterOrEqual(t, cap(moved), 5000)
}
