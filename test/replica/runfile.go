package replica

import (
	"errors"
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"sluice/test/stack"
)

// runEntry is an app of dapr.yaml. No package registry has the Dapr CLI, so replicas start as it would start them.
type runEntry struct {
	AppID   string   `yaml:"appID"`
	Command []string `yaml:"command"`
}

func readRunFile() (host, app runEntry, err error) {
	root, err := stack.Root()
	if err != nil {
		return host, app, err
	}
	text, err := os.ReadFile(filepath.Join(root, "dapr.yaml"))
	if err != nil {
		return host, app, err
	}
	var file struct{ Apps []runEntry }
	if err := yaml.Unmarshal(text, &file); err != nil {
		return host, app, err
	}
	if len(file.Apps) != 2 {
		return host, app, errors.New("dapr.yaml must list the component host and then the app")
	}
	return file.Apps[0], file.Apps[1], nil
}
