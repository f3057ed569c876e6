package schema

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"sluice/app/internal/format/coerce"
	"sluice/app/internal/format/shape"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

// maxVersions is where values without a schema stop adding to a subject: their names are then data, not fields.
const maxVersions = 250

// Options say with which schema a value is written.
type Options struct {
	// Subject may hold $topic and $record.
	Subject string
	// Fixed, if set, is the schema of every value.
	Fixed Schema
	// UseLatest writes with the subject's latest version, which is looked up again after LatestTTL.
	UseLatest bool
	LatestTTL time.Duration
	// Message names the one to use of a latest version that has several.
	Message      string
	AutoRegister bool
}

// Writer settles schemas and their ids for the Encoders of one pipeline.
type Writer struct {
	registry *Registry
	options  Options
	derived  cache[string, Schema]
	// turn lets one lane at a time extend a subject, so that each builds on the version of the last.
	turn *semaphore.Weighted
}

// NewWriter connects to nothing yet.
func NewWriter(registry *Registry, options Options) *Writer {
	return &Writer{registry: registry, options: options, turn: semaphore.NewWeighted(1)}
}

// plan is a schema with its id in the registry.
type plan struct {
	schema Schema
	prefix []byte
	// rehearsed marks a schema that has no id, and so must not be kept.
	rehearsed bool
	// shape is what a derived schema was made for.
	shape *record.Type
}

func newPlan(s Schema, id int) *plan {
	prefix := binary.BigEndian.AppendUint32([]byte{idMagic}, uint32(id))
	if indexed, ok := s.(Indexed); ok {
		prefix = indexed.AppendIndex(prefix)
	}
	return &plan{schema: s, prefix: prefix, rehearsed: id == 0}
}

func (p *plan) append(to []byte, v *record.Value) ([]byte, error) {
	longer, err := p.schema.Append(append(to, p.prefix...), v)
	if err != nil {
		return to, err
	}
	return longer, nil
}

func (w *Writer) publish(ctx context.Context, subject string, s Schema) (*plan, error) {
	found, err := w.registry.publish(ctx, subject, s.Source(), w.options.AutoRegister, map[*Source]int{})
	if err != nil {
		return nil, err
	}
	return newPlan(s, found.ID), nil
}

// latest gives nil for a subject without versions.
func (w *Writer) latest(ctx context.Context, subject string) (_ *plan, number int, _ error) {
	found, err := w.registry.latest(ctx, subject)
	if err != nil || found.Schema == nil {
		return nil, 0, err
	}
	s, err := Select(found.Schema, w.options.Message)
	if err != nil {
		return nil, 0, pipeline.Stop(fmt.Errorf("the latest version of subject %s: %w", subject, err))
	}
	return newPlan(s, found.id), found.number, nil
}

// extend gives a plan that can write v, and registers its schema if need be. A value with a shape gets
// just that; one without gets the latest version, widened if it must be.
func (w *Writer) extend(ctx context.Context, subject string, v *record.Value) (*plan, error) {
	if err := w.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer w.turn.Release(1)
	latest, number, err := w.latest(ctx, subject)
	if err != nil {
		return nil, err
	}
	if !shape.Loose(v) {
		return w.derive(ctx, subject, shape.Of(v), latest, v)
	}
	var t *record.Type
	if latest != nil {
		if _, err := latest.append(nil, v); err == nil {
			return latest, nil
		} else if number >= maxVersions {
			return nil, record.Malformedf("%w; subject %s has %d versions and gets no more, so write with a schemaFile that has a map for names that vary", err, subject, number)
		}
		t = latest.schema.Type()
	}
	p, err := w.derive(ctx, subject, shape.Widen(t, v, w.registry.language.Identifiers), latest, v)
	if errors.Is(err, errIncompatible) {
		// Other records fit the subject, so this one is at fault. The text drops the mark of Stop.
		return nil, record.Malformedf("%s", err.Error())
	}
	return p, err
}

func (w *Writer) derive(ctx context.Context, subject string, t *record.Type, latest *plan, v *record.Value) (*plan, error) {
	language := w.registry.language
	if t == nil {
		return nil, record.Malformedf("the data has more than %d fields without a schema; write with a schemaFile that has a map for names that vary", shape.MaxFields)
	}
	var previous Schema
	if latest != nil {
		previous = latest.schema
	}
	text, err := language.Derive(t, previous)
	if err != nil {
		return nil, coerce.Malformed(language.Format, err)
	}
	s, err := w.derived.get(text, func() (Schema, error) { return language.Parse(&Source{Type: language.Type, Text: text}) })
	if err != nil {
		return nil, record.Malformedf("the data has a shape that %s cannot express: %w", language.Format, err)
	}
	// A bad record leaves no schema behind.
	if _, err := s.Append(nil, v); err != nil {
		return nil, err
	}
	p, err := w.publish(ctx, subject, s)
	if err == nil {
		p.shape = t
	}
	return p, err
}
