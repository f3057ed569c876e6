// Package scaffold writes the folder of a new bridge.
package scaffold

import (
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"sluice/app/internal/config"
)

// Project is what the folder is made from.
type Project struct {
	Name                       string // by default that of the first stream
	RabbitMQ, VHost, Username  string
	Streams, SuperStreams      []string
	Brokers, Topic, StateTopic string
	// Command starts sluice in dapr.yaml.
	Command string
}

//go:embed files
var templates embed.FS

var notInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// Write gives the paths of the files. It writes none if one exists or sluice would refuse them.
func (p Project) Write(dir string) (paths []string, err error) {
	files, err := p.render()
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			for _, path := range paths {
				err = errors.Join(err, os.Remove(path))
			}
		}
	}()
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return nil, fmt.Errorf("%s exists, so nothing was written; name another folder", filepath.Join(dir, name))
		}
	}
	if err := os.MkdirAll(filepath.Join(dir, "components"), 0o755); err != nil {
		return nil, err
	}
	for _, name := range names {
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			return paths, err
		}
		paths = append(paths, file.Name())
		_, err = file.WriteString(files[name])
		if err = errors.Join(err, file.Close()); err != nil {
			return paths, err
		}
	}
	return paths, nil
}

func (p Project) render() (map[string]string, error) {
	if len(p.Streams)+len(p.SuperStreams) == 0 {
		p.Streams = []string{"orders"}
	}
	p.Name = cmp.Or(p.Name, notInName.ReplaceAllString(slices.Concat(p.Streams, p.SuperStreams)[0], "-"))
	// JSON is YAML, whatever the text holds.
	parsed, err := template.New("").Funcs(template.FuncMap{"json": func(value any) (string, error) {
		text, err := json.Marshal(value)
		return string(text), err
	}}).ParseFS(templates, "files/*")
	if err != nil {
		return nil, err
	}
	schema, err := config.JSONSchema()
	if err != nil {
		return nil, err
	}
	files := map[string]string{"pipeline.schema.json": string(schema)}
	var resources []string
	for _, name := range []string{"components/kafka.yaml", "components/offsets.yaml", "components/pipeline.yaml", "dapr.yaml"} {
		var text strings.Builder
		if err := parsed.ExecuteTemplate(&text, filepath.Base(name)+".tmpl", p); err != nil {
			return nil, err
		}
		if files[name] = text.String(); name != "dapr.yaml" {
			resources = append(resources, files[name])
		}
	}
	return files, validate(strings.Join(resources, "---\n"))
}

func validate(resources string) error {
	_, err := config.Parse("", resources, "sluice", nil)
	mistakes, located := errors.AsType[config.Mistakes](err)
	if !located {
		return err
	}
	// Lines mean nothing in files that are not written, and both Components take the same flags.
	for i := range mistakes {
		mistakes[i].Line = 0
	}
	return fmt.Errorf("the flags make a folder with mistakes, so nothing was written:\n%w", slices.Compact(mistakes))
}
