package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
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

func outputOf(root *cobra.Command, args ...string) (string, error) {
	var out strings.Builder
	root.SetOut(&out)
	root.SetErr(io.Discard)
	root.SetArgs(args)
	err := root.Execute()
	return out.String(), err
}

func TestInitCheckAndComplete(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("APP_ID", "")
	_, err := outputOf(newRootCommand(), "init", "--stream", "clicks")
	require.NoError(t, err)

	out, err := outputOf(newRootCommand(), "check", "-o", "json")
	require.NoError(t, err)
	require.JSONEq(t, `{"ok": true, "mistakes": [], "pipelines": [{"name": "clicks", "guarantee": "exactly-once"}]}`, out)

	out, err = outputOf(newRootCommand(), "schema")
	require.NoError(t, err)
	written, err := os.ReadFile("pipeline.schema.json")
	require.NoError(t, err)
	require.Equal(t, string(written), out)

	root := &cobra.Command{Use: "sluice"}
	root.AddCommand(&cobra.Command{Use: "pause PIPELINE", Run: func(*cobra.Command, []string) {}})
	completePipelines(root)
	out, err = outputOf(root, cobra.ShellCompRequestCmd, "pause", "cl")
	require.NoError(t, err)
	require.Equal(t, "clicks\n:4\n", out)

	require.NoError(t, os.WriteFile("components/more.yaml", []byte("a: b\n"), 0o600))
	out, err = outputOf(newRootCommand(), "check", "-o", "json")
	require.Error(t, err)
	var report checkReport
	require.NoError(t, json.Unmarshal([]byte(out), &report))
	require.False(t, report.OK)
	require.Equal(t, "components/more.yaml:1:kind", fmt.Sprint(report.Mistakes[0].File, ":", report.Mistakes[0].Line, ":", report.Mistakes[0].Setting))
}
