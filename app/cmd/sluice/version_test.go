package main

import (
	"encoding/json"
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestVersionSaysTheSameAsTextAndJSON(t *testing.T) {
	asJSON, err := outputOf(newRootCommand(), "version", "-o", "json")
	require.NoError(t, err)
	var about struct{ Version, Go, Platform string }
	require.NoError(t, json.Unmarshal([]byte(asJSON), &about))
	require.Equal(t, runtime.Version(), about.Go)
	asText, err := outputOf(newRootCommand(), "version")
	require.NoError(t, err)
	require.Equal(t, fmt.Sprintf("sluice %s (%s, %s)\n", about.Version, about.Go, about.Platform), asText)
}
