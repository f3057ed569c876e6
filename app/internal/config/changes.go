package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
)

// ChangedComponents names the Components that earlier did not hold, or held with other settings.
func (r *Resources) ChangedComponents(earlier *Resources) (names []string) {
	for _, c := range r.Components {
		if c.digest() != earlier.Component(c.Name).digest() {
			names = append(names, c.Name)
		}
	}
	return names
}

// DigestWithComponents is like the Pipeline's Digest, but also covers the Components that it names.
func (r *Resources) DigestWithComponents(p *Pipeline) string {
	hash := sha256.New()
	_, _ = io.WriteString(hash, p.Digest)
	for _, u := range p.uses() {
		fmt.Fprintf(hash, " %s", r.Component(u.name).digest())
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// digest ignores layout, comments and labels. c may be nil.
func (c *Component) digest() string {
	if c == nil {
		return ""
	}
	items := map[string]any{}
	for _, item := range c.resource.Spec.Metadata {
		items[item.Name] = []any{metadataText(item.Value), item.Secret, item.Env}
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(jsonText([]any{c.Type, c.SecretStore, items}))))
}
