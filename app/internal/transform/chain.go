// Package transform changes, routes and filters records between a source and a sink. It works on
// decoded values, so each operation exists once, whatever the format.
package transform

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"sluice/app/internal/config"
	"sluice/app/internal/record"
)

// Codec reads and writes the keys, or the values, of one lane.
type Codec struct {
	Decoder record.Decoder
	// Encoder is not needed for a sink that takes values.
	Encoder record.Encoder
	// Differs says that the sink's format is not the source's, so that nothing passes as it is.
	Differs bool
	// WritesNull says that the format tells a null with a schema from a tombstone.
	WritesNull bool
}

// Options say what one lane's records are and where they go.
type Options struct {
	Key, Value Codec
	// AppendJSON writes the arrays and objects that go into headers.
	AppendJSON func([]byte, *record.Value) []byte
	// Topic is the sink's, and may hold $source.
	Topic string
	// ToKafka holds routes to the names that Kafka allows.
	ToKafka bool
	// SinkTakesValues sets Record.Decoded and leaves the bytes alone.
	SinkTakesValues bool
	// DeletesBy names the fields by which such a sink finds what a tombstone deletes.
	DeletesBy []string
}

// Steps are a Pipeline's transforms, ready to run. Its lanes share them.
type Steps []labelled

type labelled struct {
	label string
	run   step
}

// step changes the subject. Its errors are the record's fault, unless they are of type outage.
type step func(*subject) error

// errDiscard is how a step leaves a record out.
var errDiscard = errors.New("discarded")

// outage is a codec's error that is not the record's fault.
type outage struct{ error }

// Compile prepares valid settings.
func Compile(settings []config.Transform) (Steps, error) {
	steps := make(Steps, len(settings))
	for i := range settings {
		label := fmt.Sprintf("transforms[%d].%s", i, settings[i].Operation())
		run, err := compileStep(&settings[i])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", label, err)
		}
		steps[i] = labelled{label, run}
	}
	return steps, nil
}

// Chain is the pipeline.Transform of one lane.
type Chain struct {
	steps   Steps
	subject subject
	// scratch holds the values of one record at a time, which keeps them in the processor's cache.
	scratch record.Memory
}

// NewChain makes the chain of one lane.
func (s Steps) NewChain(options Options) *Chain {
	return &Chain{steps: s, subject: subject{
		options: options,
		key:     part{name: "key", schemaHeader: record.KeySchemaHeader, Codec: options.Key},
		value:   part{name: "value", schemaHeader: record.ValueSchemaHeader, Codec: options.Value},
	}}
}

// Apply implements pipeline.Transform.
func (c *Chain) Apply(ctx context.Context, source record.Batch) (record.Batch, error) {
	b, s := batches.Get().(*batch), &c.subject
	s.ctx, s.batch, s.memory, s.now = ctx, b, &c.scratch, time.Now().UnixMilli()
	if s.options.SinkTakesValues {
		s.memory = &b.memory
	}
	originals := b.Begin(source)
	for i := range originals {
		original := &originals[i]
		r := b.Add(original, i)
		if original.Fault == nil {
			r.Original = original
			if err := c.transform(r); errors.Is(err, errDiscard) {
				b.DropLast()
			} else if err != nil {
				if down := (outage{}); errors.As(err, &down) {
					b.Release()
					return nil, down.error
				}
				*r = *original
				r.Fault = &record.MalformedError{Cause: err}
			}
		}
	}
	return b, nil
}

func (c *Chain) transform(r *record.Record) error {
	s := &c.subject
	c.scratch.Reset()
	s.begin(r)
	for _, step := range c.steps {
		if err := step.run(s); errors.Is(err, errDiscard) {
			return err
		} else if err != nil {
			return fmt.Errorf("%s: %w", step.label, err)
		}
	}
	topic, err := s.topic()
	if err != nil {
		return err
	}
	if s.options.SinkTakesValues {
		return c.expose()
	}
	if err := c.encode(&s.key, &r.Key, topic); err != nil {
		return err
	}
	if err := c.encode(&s.value, &r.Value, topic); err != nil {
		return err
	}
	if s.value.changed && r.Value != nil {
		s.label()
	}
	return nil
}

func (c *Chain) expose() error {
	s, b := &c.subject, c.subject.batch
	if _, err := s.Value(); err != nil {
		return err
	}
	// Only the sink knows whether it needs a key that no step did.
	if _, err := s.Key(); err != nil && errors.As(err, new(outage)) {
		return err
	}
	decoded := record.Decoded{Key: s.key.value, Value: s.value.value}
	if s.value.data == nil {
		if err := s.convertKeys(); err != nil {
			return err
		}
		decoded.Value = s.standIn
	}
	b.decoded = append(b.decoded, decoded)
	s.record.Decoded = &b.decoded[len(b.decoded)-1]
	return nil
}

func (c *Chain) encode(p *part, to *[]byte, topic string) error {
	if !p.changed && !p.Differs {
		return nil
	}
	s, b := &c.subject, c.subject.batch
	v, err := s.decode(p)
	if err != nil {
		return err
	}
	s.removeHeader(p.schemaHeader)
	// A tombstone would delete the key, which a body that says null does not.
	saysNull := p == &s.value && !p.changed && string(bytes.TrimSpace(p.data)) == "null"
	if p.changed = true; v.Kind == record.Null && !saysNull && (v.Type == nil || !p.WritesNull) {
		*to = nil
		return nil
	}
	grown, err := p.Encoder.Append(s.ctx, b.bytes, topic, v)
	if err != nil {
		return blame("cannot write the "+p.name, err)
	}
	*to = b.keep(grown)
	return nil
}

// blame sorts a codec's error.
func blame(doing string, err error) error {
	err = fmt.Errorf("%s: %w", doing, err)
	if errors.As(err, new(*record.MalformedError)) {
		return err
	}
	return outage{err}
}

// batch holds the transformed copies of a source's records. When one of its slices grows, what was
// lent stays in the old array.
type batch struct {
	record.Copies
	bytes   []byte
	headers []record.Header
	decoded []record.Decoded
	memory  record.Memory
}

// Bytes start empty, not nil, since an empty value is no tombstone.
var batches = sync.Pool{New: func() any { return &batch{bytes: []byte{}} }}

// keep takes b.bytes with something appended, and gives what was.
func (b *batch) keep(grown []byte) []byte {
	start := len(b.bytes)
	b.bytes = grown
	return grown[start:len(grown):len(grown)]
}

func (b *batch) Release() {
	b.Copies.Release()
	b.bytes, b.headers, b.decoded = b.bytes[:0], b.headers[:0], b.decoded[:0]
	b.memory.Reset()
	batches.Put(b)
}
