package schema

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/sr"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

// maxReferences bounds the schemas that one refers to, directly or not.
const maxReferences = 1000

// Registry holds the schemas of one language. Lanes share it.
type Registry struct {
	language   *Language
	connection *Connection
	client     *sr.Client
	schemas    cache[id, Schema]
}

// id is a schema's number, or else its GUID.
type id struct {
	number uint32
	guid   uuid.UUID
}

func (i id) String() string {
	if i.guid != uuid.Nil {
		return i.guid.String()
	}
	return fmt.Sprint(i.number)
}

// NewRegistry connects to nothing yet.
func NewRegistry(language *Language, connection *Connection) (*Registry, error) {
	client, err := connection.client()
	return &Registry{language: language, connection: connection, client: client}, err
}

// byID gives the schema that a record names.
func (r *Registry) byID(ctx context.Context, i id) (Schema, error) {
	return r.schemas.get(i, func() (Schema, error) {
		var found sr.SubjectSchema
		var err error
		if i.guid != uuid.Nil {
			found, err = r.client.SchemaByGUID(ctx, i.guid.String())
		} else {
			found.Schema, err = r.client.SchemaByID(ctx, int(i.number))
		}
		switch {
		case isAbsent(err):
			return nil, record.Malformedf("the schema registry has no schema %s; check that it is the one that the producer used", i)
		case err != nil:
			return nil, r.connection.explain("reading schema "+i.String(), err)
		case found.Type != r.language.Type:
			return nil, record.Malformedf("schema %s is of type %s, but the format is %s", i, found.Type, r.language.Format)
		}
		return r.parse(ctx, i, found.Schema)
	})
}

// version is one of a subject.
type version struct {
	Schema
	id, number int
}

// latest gives a version with no Schema for a subject that has none.
func (r *Registry) latest(ctx context.Context, subject string) (version, error) {
	found, err := r.client.SchemaByVersion(ctx, subject, -1)
	switch {
	case isAbsent(err):
		return version{}, nil
	case err != nil:
		return version{}, r.connection.explain("reading subject "+subject, err)
	case found.Type != r.language.Type:
		return version{}, pipeline.Stop(fmt.Errorf("subject %s holds schemas of type %s, but the format is %s; set another subject", subject, found.Type, r.language.Format))
	}
	i := id{number: uint32(found.ID)}
	s, err := r.schemas.get(i, func() (Schema, error) { return r.parse(ctx, i, found.Schema) })
	return version{s, found.ID, found.Version}, err
}

func (r *Registry) parse(ctx context.Context, i id, found sr.Schema) (Schema, error) {
	if found.Schema == "" {
		return nil, pipeline.Stop(fmt.Errorf("the answer for schema %s holds no schema; check that the URL is that of a schema registry", i))
	}
	source, err := r.resolve(ctx, found, map[sr.SchemaReference]*Source{})
	if err != nil {
		return nil, err
	}
	s, err := r.language.Parse(source)
	if err != nil {
		return nil, pipeline.Stop(fmt.Errorf("sluice cannot read schema %s of the registry: %w", i, err))
	}
	return s, nil
}

// resolve fetches what a schema refers to. In known, nil marks a schema that is being resolved.
func (r *Registry) resolve(ctx context.Context, s sr.Schema, known map[sr.SchemaReference]*Source) (*Source, error) {
	source := &Source{Type: s.Type, Text: s.Schema}
	for _, ref := range s.References {
		target, seen := known[ref]
		if seen && target == nil || len(known) > maxReferences {
			return nil, pipeline.Stop(fmt.Errorf("the references of subject %s form a circle, or number more than %d", ref.Subject, maxReferences))
		}
		if !seen {
			known[ref] = nil
			found, err := r.client.SchemaByVersion(ctx, ref.Subject, ref.Version)
			if err != nil {
				return nil, r.connection.explain(fmt.Sprintf("reading version %d of subject %s", ref.Version, ref.Subject), err)
			}
			if target, err = r.resolve(ctx, found.Schema, known); err != nil {
				return nil, err
			}
			known[ref] = target
		}
		source.References = append(source.References, Reference{ref.Name, ref.Subject, target})
	}
	return source, nil
}

// publish finds a schema under a subject, or with register adds it there. What it refers to goes
// first, as this may not be the registry that it came from. A rehearsal gets id 0 and adds nothing.
func (r *Registry) publish(ctx context.Context, subject string, source *Source, register bool, versions map[*Source]int) (sr.SubjectSchema, error) {
	s := sr.Schema{Type: source.Type, Schema: source.Text}
	for _, ref := range source.References {
		if _, done := versions[ref.Source]; !done {
			found, err := r.publish(ctx, ref.Subject, ref.Source, register, versions)
			if err != nil || found.ID == 0 {
				return found, err
			}
			versions[ref.Source] = found.Version
		}
		s.References = append(s.References, sr.SchemaReference{Name: ref.Name, Subject: ref.Subject, Version: versions[ref.Source]})
	}
	found, err := r.client.LookupSchema(ctx, subject, s)
	if isAbsent(err) {
		if !register {
			return found, pipeline.Stop(fmt.Errorf("subject %s lacks the schema, and autoRegister is false; register it, or write with useLatest or schemaFile. The schema is %.2000s", subject, source.Text))
		}
		if record.IsRehearsal(ctx) {
			return sr.SubjectSchema{}, nil
		}
		if _, err = r.client.RegisterSchema(ctx, subject, s, -1, -1); err == nil {
			// A replica of the registry may not have the version yet, which is no reason to stop.
			if found, err = r.client.LookupSchema(ctx, subject, s); isAbsent(err) {
				return found, fmt.Errorf("the schema registry does not show the new schema of subject %s yet", subject)
			}
		}
	}
	if err != nil {
		return found, r.connection.explain("registering a schema under subject "+subject, err)
	}
	return found, nil
}
