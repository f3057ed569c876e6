package schema

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"sluice/app/internal/format/shape"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

const (
	// DefaultName is that of a record or message that has none.
	DefaultName = "Record"

	// What one lane keeps.
	maxSubjects = 10_000
	maxShapes   = 256
)

// Encoder is a record.Encoder that puts the schema's id before each record.
type Encoder struct {
	writer   *Writer
	byRecord bool
	subjects map[destination]*subject
}

type destination struct{ topic, record string }

// subject is what one lane knows of one.
type subject struct {
	name    string
	exact   map[Schema]*plan
	derived []*plan
	latest  *plan
	// stale is set by a timer, which spares each record a look at the clock.
	stale atomic.Bool
	timer *time.Timer
}

// NewEncoder serves one lane.
func NewEncoder(writer *Writer) *Encoder {
	return &Encoder{writer: writer, byRecord: strings.Contains(writer.options.Subject, "$record"), subjects: map[destination]*subject{}}
}

// ContentType implements record.Encoder. The id makes the record binary in every language.
func (*Encoder) ContentType() string { return "application/octet-stream" }

// Append implements record.Encoder.
func (e *Encoder) Append(ctx context.Context, to []byte, topic string, v *record.Value) ([]byte, error) {
	s, options := e.subject(topic, v), &e.writer.options
	if v.Kind == record.Null && options.Fixed == nil && !options.UseLatest {
		return to, record.Malformedf("the data is null, from which no schema can be derived; leave such records out with a filter")
	}
	var p *plan
	var err error
	if options.Fixed != nil {
		p, err = e.exact(ctx, s, options.Fixed)
	} else if options.UseLatest {
		return e.appendLatest(ctx, to, s, v)
	} else if own := e.untouched(v); own != nil {
		p, err = e.exact(ctx, s, own)
	} else if shape.Loose(v) {
		return e.appendLatest(ctx, to, s, v)
	} else {
		p, err = e.derived(ctx, s, v)
	}
	if err != nil {
		return to, err
	}
	return p.append(to, v)
}

func (e *Encoder) subject(topic string, v *record.Value) *subject {
	d := destination{topic: topic}
	if e.byRecord {
		t := v.Type
		if fixed := e.writer.options.Fixed; fixed != nil {
			t = fixed.Type()
		}
		if d.record = DefaultName; t != nil && t.Name != "" {
			d.record = t.Name
		}
	}
	s := e.subjects[d]
	if s == nil {
		d.topic = strings.Clone(topic)
		s = &subject{name: strings.NewReplacer("$topic", topic, "$record", d.record).Replace(e.writer.options.Subject), exact: map[Schema]*plan{}}
		remember(e.subjects, d, s, maxSubjects)
	}
	return s
}

// untouched gives the schema that v was read with, if that can be written again.
func (e *Encoder) untouched(v *record.Value) Schema {
	if v.Type == nil {
		return nil
	}
	if own, ok := v.Type.Native.(Schema); ok && own.Source().Type == e.writer.registry.language.Type && own.Describes(v) {
		return own
	}
	return nil
}

func (e *Encoder) exact(ctx context.Context, s *subject, schema Schema) (*plan, error) {
	if p := s.exact[schema]; p != nil {
		return p, nil
	}
	p, err := e.writer.publish(ctx, s.name, schema)
	if err == nil && !p.rehearsed {
		remember(s.exact, schema, p, maxShapes)
	}
	return p, err
}

func (e *Encoder) derived(ctx context.Context, s *subject, v *record.Value) (*plan, error) {
	for i, p := range s.derived {
		if shape.Describes(p.shape, v) {
			s.derived[0], s.derived[i] = p, s.derived[0]
			return p, nil
		}
	}
	p, err := e.writer.extend(ctx, s.name, v)
	if err == nil && !p.rehearsed {
		s.derived = append([]*plan{p}, s.derived[:min(len(s.derived), maxShapes-1)]...)
	}
	return p, err
}

// appendLatest asks the registry again before it blames a record, as there may be a newer version.
func (e *Encoder) appendLatest(ctx context.Context, to []byte, s *subject, v *record.Value) ([]byte, error) {
	if s.latest != nil && !s.stale.Load() {
		if longer, err := s.latest.append(to, v); err == nil {
			return longer, nil
		}
	}
	options := &e.writer.options
	var p *plan
	var err error
	if options.AutoRegister && !options.UseLatest {
		p, err = e.writer.extend(ctx, s.name, v)
	} else if p, _, err = e.writer.latest(ctx, s.name); err == nil && p == nil {
		err = pipeline.Stop(fmt.Errorf("the schema registry has no subject %s; register a schema there, or let sluice do it, with autoRegister and without useLatest", s.name))
	}
	if err != nil {
		return to, err
	}
	if !p.rehearsed {
		s.latest = p
	}
	if options.UseLatest {
		s.expireAfter(options.LatestTTL)
	}
	return p.append(to, v)
}

func (s *subject) expireAfter(ttl time.Duration) {
	if s.timer != nil {
		s.timer.Stop()
	}
	s.stale.Store(ttl == 0)
	s.timer = time.AfterFunc(ttl, func() { s.stale.Store(true) })
}
