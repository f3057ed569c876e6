package deploy

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/test/kafkatest"
	"sluice/test/replica"
	"sluice/test/stack"
	"sluice/test/streamtest"
)

func TestMain(m *testing.M) { stack.Main(m) }

// installHelm shares its folder with the Makefile.
func installHelm(t *testing.T) string {
	const version = "4.2.0"
	dir, err := stack.Cached("kubernetes-helm-"+version, func(dir string) error {
		return stack.Run(t.Context(), stack.Command{Path: "micromamba", Args: []string{"create", "-q", "-y", "-p", dir, "-c", "conda-forge", "kubernetes-helm=" + version}})
	})
	require.NoError(t, err)
	return filepath.Join(dir, "bin", "helm")
}

// unpackPrometheus needs no root and starts no service. conda-forge's package lacks promtool.
const unpackPrometheus = `
mkdir -p "$1/apt/partial" && cd "$1/apt"
apt="apt-get -qq -o Dir::State::Lists=$PWD -o Dir::Cache=$PWD -o APT::Sandbox::User=$(id -un)"
$apt update
$apt download prometheus
dpkg -x prometheus*.deb .
mv usr/bin/promtool .. && cd .. && rm -r apt
`

func installPromtool(t *testing.T) string {
	if path, err := exec.LookPath("promtool"); err == nil {
		return path
	}
	dir, err := stack.Cached("promtool", func(dir string) error {
		return stack.Run(t.Context(), stack.Command{Path: "sh", Args: []string{"-ec", unpackPrometheus, "unpack", dir}})
	})
	require.NoError(t, err, "put promtool on PATH")
	return filepath.Join(dir, "promtool")
}

func sluiceBinary(t *testing.T) string {
	path, err := replica.Build(t.Context())
	require.NoError(t, err)
	return path
}

// runIn gives a program's standard output. Its error holds the rest.
func runIn(ctx context.Context, dir string, env []string, program string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w\n%s%s", err, out, &stderr)
	}
	return string(out), err
}

func writeFile(t *testing.T, path, text string) string {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// newStream gives the name of a new stream, and a function that publishes to it.
func newStream(t *testing.T) (name string, publish func(bodies ...string)) {
	name, rabbit := stack.Name(t), streamtest.Connect(t, stack.SharedRabbitMQ(t))
	rabbit.Create(name)
	return name, func(bodies ...string) { rabbit.PublishText(name, bodies...) }
}

// followTopic makes a topic of one partition, and gives a function that waits until it holds that many values.
func followTopic(t *testing.T, topic string) func(count int) []string {
	kafka := kafkatest.Shared(t)
	kafka.Create(topic, 1)
	return func(count int) []string { return kafkatest.Values(kafka.Read(topic, count)) }
}
