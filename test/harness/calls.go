package harness

import (
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// Command prepares one of sluice's.
func (w *World) Command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.Ctx, w.Binary, args...)
	// A binary with the race detector would otherwise sleep for a second at its exit.
	cmd.Env = slices.Concat(os.Environ(), w.CommandEnv, []string{"GORACE=atexit_sleep_ms=0"})
	return cmd
}

// Sluice runs a command to its end, and gives all that it printed.
func (w *World) Sluice(wantExitCode int, args ...string) string {
	w.T.Helper()
	return w.Pipe("", wantExitCode, args...)
}

// Pipe is Sluice with a standard input.
func (w *World) Pipe(input string, wantExitCode int, args ...string) string {
	w.T.Helper()
	cmd := w.Command(args...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	require.Equal(w.T, wantExitCode, cmd.ProcessState.ExitCode(), "sluice %q: %v: %s", args, err, output)
	return string(output)
}

// Call makes an HTTP request, whose headers are pairs. With no answer it gives status 0 and the error's text.
func Call(ctx context.Context, method, url, body string, headers ...string) (status int, answer string) {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body) // The status is an answer even if the server dies after it.
	return resp.StatusCode, string(text)
}
