package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCheck(t *testing.T) {
	t.Chdir("../../..")
	t.Setenv("APP_ID", "")
	check := func(args ...string) (string, error) {
		var out strings.Builder
		cmd := newCheckCommand()
		cmd.SilenceErrors = true
		cmd.SetOut(&out)
		cmd.SetArgs(append([]string{}, args...))
		err := cmd.Execute()
		return out.String(), err
	}

	out, err := check()
	require.NoError(t, err)
	require.Equal(t, "orders: exactly-once\n", out)

	more := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(more, "clicks.yaml"), []byte(`apiVersion: sluice/v1
kind: Pipeline
metadata: {name: clicks}
spec:
  source: {rabbitmq: {streams: [clicks], password: {fileRef: absent}}}
  sink: {pubsub: {component: kafka, topic: clicks}}
  state: {component: offsets}
`), 0o600))
	out, err = check("--resources-path", "components", "--resources-path", more)
	require.NoError(t, err)
	require.Equal(t, "orders: exactly-once\nclicks: exactly-once\n", out)

	out, err = check("--resources-path", more)
	require.NoError(t, err)
	require.Contains(t, out, "clicks: guarantee decided at start")

	t.Setenv("APP_ID", "bridge")
	out, err = check()
	require.Empty(t, out)
	require.ErrorContains(t, err, `the scopes of Component "kafka"`)
	require.ErrorContains(t, err, `leave out the app id "bridge"`)

	_, err = check("--app-id", "sluice")
	require.NoError(t, err)
}
