// Package schema reads and writes records of any schema language: through a Confluent-compatible
// registry, or with one fixed schema and no registry.
package schema

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/sr"

	"sluice/app/internal/record"
)

// Language is Avro, JSON Schema or Protobuf.
type Language struct {
	Type sr.SchemaType
	// Format is the word for it in a Pipeline.
	Format      string
	ContentType string
	// Identifiers says that fields are named as by shape.Identifier.
	Identifiers bool
	Parse       func(*Source) (Schema, error)
	// Derive writes a schema for a shape. It stays as close as it can to latest, which may be nil.
	Derive func(t *record.Type, latest Schema) (string, error)
}

// Source is a schema's text, with those that it refers to.
type Source struct {
	Type       sr.SchemaType
	Text       string
	References []Reference
}

// Reference is a schema that another imports by Name.
type Reference struct {
	Name, Subject string
	*Source
}

// Walk visits each schema that s refers to once, after those that it refers to itself.
func (s *Source) Walk(visit func(Reference) error) error {
	seen := map[string]bool{}
	var walk func(*Source) error
	walk = func(s *Source) error {
		for _, ref := range s.References {
			if seen[ref.Name] {
				continue
			}
			seen[ref.Name] = true
			if err := walk(ref.Source); err != nil {
				return err
			}
			if err := visit(ref); err != nil {
				return err
			}
		}
		return nil
	}
	return walk(s)
}

// Schema is a parsed schema, which lanes share. It is the Native of the Type of each value that it
// decodes. The errors of Decode and Append are record.MalformedErrors.
type Schema interface {
	Source() *Source
	Type() *record.Type
	Decode(data []byte, memory *record.Memory) (record.Value, error)
	// Append coerces a value to the schema.
	Append(to []byte, v *record.Value) ([]byte, error)
	// Describes reports whether a value that it decoded still has its shape.
	Describes(v *record.Value) bool
}

// Indexed is a Schema that is one of several in its Source. A record says which, after the schema's id.
type Indexed interface {
	// ReadIndex gives the Schema that data names, and the rest of data.
	ReadIndex(data []byte) (Schema, []byte, error)
	AppendIndex(to []byte) []byte
	Named(name string) (Schema, error)
}

// Select gives the message of that name in the Source of s, or s itself for no name.
func Select(s Schema, message string) (Schema, error) {
	if indexed, ok := s.(Indexed); ok && message != "" {
		return indexed.Named(message)
	}
	return s, nil
}

// Bare is a record.Decoder and a record.Encoder of records that name no schema.
type Bare struct {
	Language *Language
	Schema   Schema
}

// Decode implements record.Decoder.
func (b Bare) Decode(_ context.Context, _ *record.Record, data []byte, memory *record.Memory) (record.Value, error) {
	v, err := b.Schema.Decode(data, memory)
	if err != nil && len(data) >= idSize && data[0] == idMagic && data[1] == 0 {
		err = record.Malformedf("%w; if the record starts with a schema id, remove schemaFile to use the registry", err)
	}
	return v, err
}

// Append implements record.Encoder.
func (b Bare) Append(_ context.Context, to []byte, _ string, v *record.Value) ([]byte, error) {
	return b.Schema.Append(to, v)
}

// ContentType implements record.Encoder.
func (b Bare) ContentType() string { return b.Language.ContentType }

// maxCached is how many entries a cache holds. A full one drops any.
const maxCached = 1000

func remember[K comparable, V any](entries map[K]V, key K, value V, most int) {
	if len(entries) >= most {
		for old := range entries {
			delete(entries, old)
			break
		}
	}
	entries[key] = value
}

// cache is shared by lanes. All get the same value for a key, even if several load it at once.
type cache[K comparable, V any] struct {
	mu      sync.RWMutex
	entries map[K]V
}

func (c *cache[K, V]) get(key K, load func() (V, error)) (V, error) {
	c.mu.RLock()
	value, ok := c.entries[key]
	c.mu.RUnlock()
	if ok {
		return value, nil
	}
	value, err := load()
	if err != nil {
		return value, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if first, ok := c.entries[key]; ok {
		return first, nil
	}
	if c.entries == nil {
		c.entries = map[K]V{}
	}
	remember(c.entries, key, value, maxCached)
	return value, nil
}
