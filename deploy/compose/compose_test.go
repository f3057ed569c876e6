package compose

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/test/replica"
)

func TestResourcesPassCheck(t *testing.T) {
	binary, err := replica.Build(t.Context())
	require.NoError(t, err)
	output, err := exec.CommandContext(t.Context(), binary, "check", "--resources-path", "resources").CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Regexp(t, `orders.*exactly.once`, string(output))
}
