package suggest

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMeantIsOnlyANearName(t *testing.T) {
	for typed, want := range map[string]string{"smal": "small", "ORDRES": "orders", "hooks": "", "": ""} {
		require.Equal(t, want, Meant(typed, []string{"orders", "small"}), typed)
	}
	require.Empty(t, Meant("orders", nil))
}
