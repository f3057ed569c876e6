package config

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"

	"sluice/components/kafkaconf"
	"sluice/components/suggest"
)

// kafkaTxnTypes commit records and positions in one transaction.
var kafkaTxnTypes = []string{kafkaconf.PubSubType, kafkaconf.StateType}

// Component is a Dapr Component.
type Component struct {
	Name, Type string
	// SecretStore names the store of its secretKeyRefs. It is empty if there is none.
	SecretStore string

	resource *componentResource
	origin   origin
	appID    string
}

type componentResource struct {
	APIVersion string        `key:"apiVersion" is:"required" enum:"dapr.io/v1alpha1"`
	Kind       string        `key:"kind" is:"required" enum:"Component"`
	Metadata   objectMeta    `key:"metadata" is:"required"`
	Spec       componentSpec `key:"spec" is:"required"`
	Auth       auth          `key:"auth"`
	Scopes     []string      `key:"scopes"`
}

type componentSpec struct {
	Type         string         `key:"type" is:"required"`
	Version      string         `key:"version"`
	IgnoreErrors bool           `key:"ignoreErrors"`
	InitTimeout  string         `key:"initTimeout"`
	Metadata     []metadataItem `key:"metadata"`
}

type metadataItem struct {
	Name   string        `key:"name" is:"required"`
	Value  *node         `key:"value"`
	Secret *secretKeyRef `key:"secretKeyRef"`
	Env    string        `key:"envRef"`
	File   *node         `key:"fileRef"` // only to explain that daprd has none
}

func (m *metadataItem) isReference() bool { return m.Secret != nil || m.Env != "" }

func decodeComponent(doc document, appID string, mistakes *Mistakes) *Component {
	d := newDecoder(doc, mistakes)
	d.forDaprd, d.literal = true, true
	r := &componentResource{}
	d.decode(doc.root, r)
	d.checkReading("", doc.root)
	if doc.hidden != "" {
		d.failAnyway("", "%s", doc.hidden)
	}
	c := &Component{Name: r.Metadata.Name, Type: r.Spec.Type, SecretStore: r.Auth.SecretStore, resource: r, origin: d.origin, appID: appID}
	if c.SecretStore == "" && onKubernetes() {
		c.SecretStore = kubernetesStore
	}
	return c
}

func (r *componentResource) validate(s section) {
	if name := r.Metadata.Name; name == "." || name == ".." || strings.ContainsAny(name, "/%") {
		s.fail("metadata.name", "daprd skips a Component with this name; use letters, digits and '-'")
	}
}

func (c *componentSpec) validate(s section) {
	ours := slices.Contains(kafkaTxnTypes, c.Type)
	lower := strings.ToLower(c.Type)
	looksOurs := suggest.Meant(lower, kafkaTxnTypes) != "" || lower == "state.kafka" || strings.Contains(lower, "kafka-txn")
	if !ours && looksOurs {
		s.fail("type", "unknown type %q; %s", c.Type, choose(c.Type, kafkaTxnTypes))
		s.unknown[join(s.path, "type")] = true
	}
	if ours && c.Version != "" && !strings.EqualFold(c.Version, "v1") {
		s.fail("version", "%s has no version %q; use v1", c.Type, c.Version)
	}
	lines := map[string]int{}
	for i, item := range c.Metadata {
		key := index("metadata", i)
		if first, twice := lines[item.Name]; twice {
			s.fail(key+".name", "%q %s", item.Name, alsoAt(first))
		}
		lines[item.Name] = s.line(join(s.path, key))
		if item.Value.get("fileRef") != nil && !looksOurs {
			s.fail(key+".value", "only the kafka-txn components read a fileRef; use secretKeyRef or envRef beside name")
		}
	}
}

func (m *metadataItem) validate(s section) {
	switch {
	case m.File != nil:
		s.fail("fileRef", "daprd knows no fileRef beside name; write value: {fileRef: PATH}")
	case m.Value != nil && m.isReference() || m.Secret != nil && m.Env != "":
		s.fail("", "has more than one of value, secretKeyRef and envRef; keep one")
	case m.Value.get("secretKeyRef") != nil || m.Value.get("envRef") != nil:
		s.fail("value", "daprd resolves no reference inside value; put secretKeyRef or envRef beside name, in place of value")
	case m.Value != nil && slices.ContainsFunc(m.Value.entries, func(e entry) bool { return e.stray }):
		s.fail("value", "YAML takes text in braces for a map; put it in quotes")
	case !envAllowed(m.Env):
		s.fail("envRef", "daprd does not read DAPR_*, APP_API_TOKEN or names with a space; use another variable")
	}
}

// Metadata gives what daprd would hand to the component's Init, but a failed lookup is an error.
func (c *Component) Metadata(ctx context.Context, secrets SecretStores) (map[string]string, error) {
	var mistakes Mistakes
	values := map[string]string{}
	for i, item := range c.resource.Spec.Metadata {
		value, err := c.resolve(ctx, secrets, item)
		if err != nil {
			mistakes = append(mistakes, c.place(i).because(err))
		}
		values[item.Name] = value
	}
	if err := mistakes.err(); err != nil {
		return nil, err
	}
	return values, nil
}

func (c *Component) resolve(ctx context.Context, secrets SecretStores, item metadataItem) (string, error) {
	if !item.isReference() {
		return expandTemplates(metadataText(item.Value), c.appID)
	}
	value, err := reference{Secret: item.Secret, Env: item.Env}.read(ctx, secrets, c.SecretStore)
	if err != nil {
		return "", err
	}
	if unquoted, err := strconv.Unquote(value); err == nil { // daprd does, to every value
		value = unquoted
	}
	return expandTemplates(value, c.appID)
}

// place locates a metadata item.
func (c *Component) place(i int) Mistake {
	name := c.resource.Spec.Metadata[i].Name
	return Mistake{File: c.origin.file, Line: c.origin.line(index("spec.metadata", i)), Setting: join("spec.metadata", printable(name))}
}

// NamespaceScoped reports whether daprd puts the namespace before this component's topics.
func (c *Component) NamespaceScoped() bool {
	return slices.ContainsFunc(c.resource.Spec.Metadata, func(item metadataItem) bool {
		return strings.Contains(metadataText(item.Value), "{namespace}")
	})
}

func (c *Component) inScope() bool {
	return len(c.resource.Scopes) == 0 || slices.Contains(c.resource.Scopes, c.appID)
}

// TopicPrefix is what daprd puts before the topics of a Component, which need not be in the folder.
func (r *Resources) TopicPrefix(component string) string {
	if c := r.Component(component); c != nil && c.NamespaceScoped() {
		return os.Getenv("NAMESPACE")
	}
	return ""
}
