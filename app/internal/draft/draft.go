// Package draft writes resource YAML from another tool's settings, and remembers which of those
// each value came from, so that a mistake can be reported in that tool's words.
package draft

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Section is a map in a document.
type Section struct {
	node    *yaml.Node
	path    string
	sources *[]source
}

// source says that the setting at path came from key.
type source struct{ path, key string }

// Draft is one document. Its Section is the spec.
type Draft struct {
	Section
	Name string
	root Section
}

// New begins a resource.
func New(apiVersion, kind, name string) *Draft {
	root := Section{node: &yaml.Node{Kind: yaml.MappingNode}, sources: new([]source)}
	root.Set("apiVersion", apiVersion, "")
	root.Set("kind", kind, "")
	root.In("metadata").Set("name", name, "name")
	return &Draft{Section: root.In("spec"), Name: name, root: root}
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// PipelineName is name if a Pipeline may have it, and else a name that no other one gives.
func PipelineName(name string) string {
	if !notInName.MatchString(name) {
		return name
	}
	return fmt.Sprintf("%s-%.4x", notInName.ReplaceAllString(name, "_"), sha256.Sum256([]byte(name)))
}

// Pipeline begins the Pipeline that stands for another tool's name.
func Pipeline(name string) *Draft { return New("sluice/v1", "Pipeline", PipelineName(name)) }

func (s Section) pathOf(name string) string { return strings.TrimPrefix(s.path+"."+name, ".") }

func (s Section) child(name string, kind yaml.Kind) *yaml.Node {
	for pair := range slices.Chunk(s.node.Content, 2) {
		if pair[0].Value == name {
			return pair[1]
		}
	}
	added := &yaml.Node{Kind: kind}
	s.node.Content = append(s.node.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: name}, added)
	return added
}

// In gives the map of that name, and adds it if need be.
func (s Section) In(name string) Section {
	return Section{s.child(name, yaml.MappingNode), s.pathOf(name), s.sources}
}

// Append adds a map to the list of that name. key is blamed for any mistake in it that has no nearer one.
func (s Section) Append(name, key string) Section {
	list, item := s.child(name, yaml.SequenceNode), &yaml.Node{Kind: yaml.MappingNode}
	path := s.pathOf(name) + "[" + strconv.Itoa(len(list.Content)) + "]"
	list.Content, *s.sources = append(list.Content, item), append(*s.sources, source{path, key})
	return Section{item, path, s.sources}
}

// Set gives a setting a value that came from key. Text stays text, whatever it looks like.
func (s Section) Set(name string, value any, key string) {
	node := s.child(name, yaml.ScalarNode)
	if err := node.Encode(value); err != nil {
		panic(err) // Only a type that YAML cannot hold fails, and no input chooses the type.
	}
	if _, isText := value.(string); isText && strings.Contains(node.Value, "\n") {
		node.Style = yaml.DoubleQuotedStyle
	} else if node.Kind == yaml.SequenceNode {
		node.Style = yaml.FlowStyle
	}
	*s.sources = append(*s.sources, source{s.pathOf(name), key})
}

// Blame gives the key behind a setting, such as spec.sink.pubsub.topic, or "".
func (d *Draft) Blame(setting string) (key string) {
	within := func(inner, outer string) bool {
		return inner == outer || strings.HasPrefix(inner, outer+".") || strings.HasPrefix(inner, outer+"[")
	}
	nearest := -1
	for _, s := range *d.sources {
		if s.key != "" && within(setting, s.path) && len(s.path) > nearest {
			key, nearest = s.key, len(s.path)
		} else if s.key != "" && key == "" && within(s.path, setting) {
			key = s.key
		}
	}
	return key
}

// Text is the document, with its leading separator.
func (d *Draft) Text() string {
	var text strings.Builder
	text.WriteString("---\n")
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(d.root.node); err != nil {
		panic(err) // Set has encoded each value.
	}
	return text.String()
}
