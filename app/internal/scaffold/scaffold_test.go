package scaffold

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
)

var plain = Project{RabbitMQ: "mq:5552", VHost: "/", Brokers: "a:9092,b:9092", Topic: "out", StateTopic: "state", Command: "./bin/sluice"}

func TestFlagsStayText(t *testing.T) {
	p, dir := plain, t.TempDir()
	p.Streams, p.SuperStreams, p.VHost, p.Username = []string{"a: b #c", "0123"}, []string{"yes"}, "x\"\n---\ny: <z>", "*me"
	t.Setenv("RABBITMQ_PASSWORD", "secret")
	_, err := p.Write(dir)
	require.NoError(t, err)
	resources, err := config.Load([]string{filepath.Join(dir, "components")}, "sluice")
	require.NoError(t, err)
	require.Equal(t, []config.Outline{{Name: "a-b-c", Guarantee: config.ExactlyOnce}}, resources.Outlines)
	pipelines, err := resources.Pipelines(t.Context(), nil)
	require.NoError(t, err)
	source := pipelines[0].Source.RabbitMQ
	require.Equal(t, []any{p.Streams, p.SuperStreams, p.VHost}, []any{source.Streams, source.SuperStreams, source.VHost})
}

func TestNothingIsWrittenBesideAnExistingFileOrFromBadFlags(t *testing.T) {
	p, dir := plain, t.TempDir()
	p.Brokers = "kafka://a"
	_, err := p.Write(dir)
	require.ErrorContains(t, err, "brokers: address 1 must be host:port")
	require.Equal(t, 1, strings.Count(err.Error(), "brokers:"))

	mine := filepath.Join(dir, "dapr.yaml")
	require.NoError(t, os.WriteFile(mine, []byte("mine"), 0o600))
	_, err = plain.Write(dir)
	require.ErrorContains(t, err, "dapr.yaml exists")
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	text, err := os.ReadFile(mine)
	require.NoError(t, err)
	require.Equal(t, "mine", string(text))
}

// The end-to-end tests start their processes from the repository's run file.
func TestTheRunFileIsTheRepositorysOwn(t *testing.T) {
	files, err := plain.render()
	require.NoError(t, err)
	shipped, err := os.ReadFile("../../../dapr.yaml")
	require.NoError(t, err)
	_, want, _ := strings.Cut(string(shipped), "\n")
	_, got, _ := strings.Cut(files["dapr.yaml"], "\n")
	require.Equal(t, want, strings.ReplaceAll(got, `"./bin/sluice"`, "./bin/sluice"))
}
