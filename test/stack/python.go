package stack

import (
	"context"
	"path/filepath"
	"strings"
)

// PythonTools installs pinned packages, such as kafka-connect-py==1.0.0, and gives the folder of their programs and of python.
func PythonTools(ctx context.Context, packages ...string) (string, error) {
	dir, err := Cached("python-"+strings.ReplaceAll(strings.Join(packages, "-"), "==", "-"), func(dir string) error {
		if err := Run(ctx, Command{Path: "python3", Args: []string{"-m", "venv", dir}}); err != nil {
			return err
		}
		return Run(ctx, Command{Path: filepath.Join(dir, "bin", "pip"), Args: append([]string{"install", "-q"}, packages...)})
	})
	return filepath.Join(dir, "bin"), err
}
