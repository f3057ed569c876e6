package replica

import (
	"context"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"

	"sluice/test/stack"
)

var built struct {
	sync.Once
	path string
	err  error
}

// Build gives $SLUICE_BINARY, or else builds sluice once. A test with the race detector gets a sluice with it.
func Build(ctx context.Context) (string, error) {
	built.Do(func() {
		if built.path = os.Getenv("SLUICE_BINARY"); built.path == "" {
			built.path, built.err = BuildWith(ctx)
		}
	})
	return built.path, built.err
}

// BuildWith builds a sluice with more flags for go build. It is deleted when this program ends.
func BuildWith(ctx context.Context, flags ...string) (string, error) {
	root, err := stack.Root()
	if err != nil {
		return "", err
	}
	dir, err := stack.NewDir("build")
	if err != nil {
		return "", err
	}
	if HasRaceDetector() {
		flags = append(flags, "-race")
	}
	path := filepath.Join(dir.Path, "sluice")
	args := slices.Concat([]string{"build", "-o", path}, flags, []string{"./app/cmd/sluice"})
	return path, stack.Run(ctx, stack.Command{Path: "go", Args: args, Dir: root})
}

// HasRaceDetector reports whether this program was built with -race.
func HasRaceDetector() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
