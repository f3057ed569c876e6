package brooklin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sluice/app/internal/connect"
	"sluice/app/internal/javaclient"
)

// DecodeDatastreams reads one datastream, a list of them, or the answer to GET /datastream.
func DecodeDatastreams(data []byte) ([]Datastream, error) {
	var file struct {
		Datastream
		Elements []Datastream    `json:"elements"`
		Paging   json.RawMessage `json:"paging"`
	}
	var into any = &file
	if bytes.HasPrefix(bytes.TrimLeft(data, "\ufeff \t\r\n"), []byte("[")) {
		into = &file.Elements
	}
	if err := connect.DecodeJSON(data, into); err != nil || file.Elements != nil {
		return file.Elements, err
	}
	return []Datastream{file.Datastream}, nil
}

// Import is datastreams as the YAML of a resources folder.
type Import struct {
	Text string
	// Notes are for the person who will run it.
	Notes []string
}

// Import connects to nothing. Beside its error, it gives the datastreams that could be translated.
func (s *Settings) Import(ctx context.Context, streams []Datastream, now time.Time) (result Import, err error) {
	groups := map[string]Group{}
	for _, d := range streams {
		if failure := s.importInto(ctx, groups, d, now); failure != nil {
			err = errors.Join(err, fmt.Errorf("datastream %.200q is left out: %w", d.Name, failure))
		}
	}
	written, pipelines := map[string]bool{}, ""
	for _, prefix := range slices.Sorted(maps.Keys(groups)) {
		t, failure := s.Translate(groups[prefix])
		if failure != nil {
			return Import{}, failure
		}
		for _, c := range append([]Component{t.Source}, t.Destination...) {
			if !written[c.Name] {
				written[c.Name] = true
				result.addComponent(c)
			}
		}
		pipelines += result.pipelineText(t, groups[prefix])
	}
	result.Text += pipelines
	return result, err
}

func (s *Settings) importInto(ctx context.Context, groups map[string]Group, d Datastream, now time.Time) error {
	if d.Status == "DELETING" {
		return nil
	}
	if err := s.Prepare(&d); err != nil {
		return err
	}
	if _, err := d.paused(); err != nil {
		return err
	}
	delete(d.Metadata, tasksKey)
	source, _ := ParseAddress(d.Source.ConnectionString) // Prepare has judged it.
	g, err := s.Admit(Admission{Stream: d, Cluster: source.Brokers, Now: now, FolderBrokers: func() (string, error) { return "", errors.New("an import reads no folder") }}, groups)
	if err != nil {
		return err
	}
	admitted := &g.Streams[len(g.Streams)-1]
	if admitted.Status = Ready; d.Status == Paused || d.Status == Stopped || d.Status == "STOPPING" {
		admitted.Status = Stopped
	}
	t, err := s.Translate(g)
	if err == nil {
		_, _, err = t.Check(ctx, "sluice", nil)
	}
	if err == nil {
		groups[admitted.Prefix()] = g
	}
	return err
}

// addComponent leaves secrets to the environment.
func (i *Import) addComponent(c Component) {
	_, id, _ := strings.Cut(c.Name, "-") // which a destination shares with its state store
	variable := func(key string) string {
		if !javaclient.IsSecret(key) {
			return ""
		}
		name := strings.ToUpper("KAFKA_" + id + "_" + key)
		if note := fmt.Sprintf("set the environment variable %s to the %s for %s", name, key, c.Metadata["brokers"]); !slices.Contains(i.Notes, note) {
			i.Notes = append(i.Notes, note)
		}
		return name
	}
	i.Text += javaclient.ComponentWithEnv(c.Name, c.Type, c.Metadata, variable).Text()
}

// pipelineText comments out what must not simply start: a file cannot say that something is paused.
func (i *Import) pipelineText(t *Translation, g Group) string {
	why := "is paused or stopped"
	if g.Status() == Ready {
		if len(g.PausedPartitions()) == 0 {
			return t.Pipeline.Text()
		}
		why = fmt.Sprintf("has the paused partitions %q", g.PausedPartitions())
	}
	i.Notes = append(i.Notes, fmt.Sprintf("datastream %s %s, so its Pipeline is commented out", g.Lead().Name, why))
	var text strings.Builder
	for line := range strings.Lines(t.Pipeline.Text()) {
		text.WriteString("# " + line)
	}
	return text.String()
}
