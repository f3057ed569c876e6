//go:build long

package deploy

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/test/stack"
)

func mustRun(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	out, err := runIn(t.Context(), dir, env, program, args...)
	require.NoError(t, err)
	return out
}

// requireBridges follows a new user, in an empty folder.
func requireBridges(t *testing.T, sluice string) {
	name, publish := newStream(t)
	arrived, dir := followTopic(t, name), t.TempDir()
	publish("hello")
	mustRun(t, dir, nil, sluice, "init", "--rabbitmq", stack.SharedRabbitMQ(t).StreamAddr(), "--stream", name,
		"--brokers", stack.SharedKafka(t).Brokers(), "--state-topic", name+".state")
	mustRun(t, dir, nil, sluice, "check", "--connect")
	mustRun(t, dir, nil, sluice, "run", "--until-end", "--listen", stack.FreeAddr())
	require.Contains(t, arrived(1)[0], `"specversion":"1.0"`)
}

func TestOutsideTheCheckoutFromTheArchive(t *testing.T) {
	t.Parallel()
	root, err := stack.Root()
	require.NoError(t, err)
	dist := t.TempDir()
	mustRun(t, root, nil, "make", "dist", "DIST="+dist, "DIST_FLAGS=", "VERSION=v1.2.3", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	name := "sluice_v1.2.3_" + runtime.GOOS + "_" + runtime.GOARCH
	require.Equal(t, name+".tar.gz: OK\nsluice-1.2.3.tgz: OK\n", mustRun(t, dist, nil, "sha256sum", "-c", "SHA256SUMS"))
	require.Contains(t, mustRun(t, dist, nil, installHelm(t), "template", "sluice-1.2.3.tgz"), `image: "sluice:v1.2.3"`)

	mustRun(t, dist, nil, "tar", "-xzf", name+".tar.gz")
	unpacked := filepath.Join(dist, name)
	sluice := filepath.Join(unpacked, "sluice")
	require.Contains(t, mustRun(t, unpacked, nil, sluice, "version"), "sluice v1.2.3 ")
	require.Equal(t, "orders: exactly-once\n", mustRun(t, unpacked, nil, sluice, "check"))
	requireBridges(t, sluice)
}

func TestOutsideTheCheckoutFromGoInstall(t *testing.T) {
	t.Parallel()
	root, err := stack.Root()
	require.NoError(t, err)
	dir := t.TempDir()
	mustRun(t, dir, nil, "git", "clone", "-q", "file://"+root, "clone")
	mustRun(t, filepath.Join(dir, "clone"), []string{"GOBIN=" + dir}, "go", "install", "./app/cmd/sluice")
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "clone")))
	requireBridges(t, filepath.Join(dir, "sluice"))
}
