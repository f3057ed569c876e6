package harness

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/replica"
	"sluice/test/stack"
)

// StateTopic is the one that Configure and Example use.
func (w *World) StateTopic() string { return w.Name + ".state" }

// Write makes a new resources folder for the next replicas. Those that run keep theirs.
func (w *World) Write(resources string) {
	var err error
	w.Resources, err = replica.WriteResources(w.T.TempDir(), resources)
	require.NoError(w.T, err)
}

// Configure is Write with the components of replica.Components in front.
func (w *World) Configure(mode replica.Mode, resources string) {
	w.Write(replica.Components(mode, w.Kafka.Brokers(), w.StateTopic(), w.Dir) + resources)
}

// Example joins the files under examples/ that match a pattern, as YAML documents. It puts in
// the world's Kafka and state topic, and replaces further pairs of old and new text.
func (w *World) Example(pattern string, pairs ...string) string {
	root, err := stack.Root()
	require.NoError(w.T, err)
	files, err := filepath.Glob(filepath.Join(root, "examples", pattern))
	require.NoError(w.T, err)
	require.NotEmpty(w.T, files, pattern)
	var documents []string
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(w.T, err)
		documents = append(documents, string(text))
	}
	pairs = append(pairs, "localhost:9092", w.Kafka.Brokers(), "sluice-state", w.StateTopic())
	return strings.NewReplacer(pairs...).Replace(strings.Join(documents, "---\n"))
}

// Start starts a replica on Resources, and does not wait for it. When the test ends the replica is
// stopped, a crash or a data race in it fails the test, and a failed test gets its logs.
func (w *World) Start(options replica.Options) *replica.Replica {
	options.Resources = w.Resources
	r, err := replica.Start(w.T.Context(), options)
	require.NoError(w.T, err)
	w.T.Cleanup(func() {
		for _, p := range r.Processes() {
			assert.NotRegexp(w.T, `DATA RACE|(?m)^(panic|fatal error):`, p.Log(), p.Name())
		}
		if w.T.Failed() {
			w.T.Log(r.Logs())
		}
		r.Stop()
	})
	return r
}

// Run is Start with no option but the mode.
func (w *World) Run(mode replica.Mode) *replica.Replica { return w.Start(replica.Options{Mode: mode}) }

// RunToEnd runs a replica with --until-end, and gives sluice's log.
func (w *World) RunToEnd(mode replica.Mode, wantExitCode int, env ...string) string {
	w.T.Helper()
	r := w.Start(replica.Options{Mode: mode, Args: []string{"--until-end"}, Env: env})
	ctx, cancel := context.WithTimeout(w.T.Context(), stack.Patience)
	defer cancel()
	code, err := r.App.Wait(ctx)
	require.NoError(w.T, err)
	require.Equal(w.T, wantExitCode, code)
	for _, p := range r.Processes() {
		p.Kill()
	}
	return r.App.Log()
}

// Terminate sends SIGTERM to sluice, and requires a clean exit.
func (w *World) Terminate(r *replica.Replica) {
	w.T.Helper()
	ctx, cancel := context.WithTimeout(w.T.Context(), stack.Patience)
	defer cancel()
	code, err := r.App.Terminate(ctx)
	require.NoError(w.T, err)
	require.Zero(w.T, code)
}

// StartProcess starts any program until the test ends. A failed test gets its log.
func (w *World) StartProcess(name string, command stack.Command) *stack.Process {
	command.LogFile = filepath.Join(w.T.TempDir(), name+".log")
	process, err := stack.StartProcess(command)
	require.NoError(w.T, err)
	w.T.Cleanup(func() {
		if process.Kill(); w.T.Failed() {
			w.T.Log(name, process.Tail())
		}
	})
	return process
}
