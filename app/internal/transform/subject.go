package transform

import (
	"bytes"
	"context"
	"slices"

	"sluice/app/internal/record"
)

// subject is the record that the steps work on, with all that they keep for one lane.
type subject struct {
	options Options
	ctx     context.Context
	batch   *batch
	memory  *record.Memory
	// now is when the batch began, in Unix milliseconds.
	now int64

	record     *record.Record
	key, value part
	tombstone
	// ownHeaders is where the record's headers begin in the batch's, or -1 while they are the source's.
	ownHeaders int

	text        []byte
	members     []record.Member
	names       [][]byte
	around      []*record.Type
	headers     []record.Header
	contentType []byte
	types       cache[derivation, *record.Type]
	origins     cache[renaming, *record.Origin]
	matches     cache[matching, []byte]
	topics      cache[*record.Origin, string]
	lastOrigin  *record.Origin
	lastTopic   string
}

// part is a key or a value, which is decoded when first asked for.
type part struct {
	Codec
	name, schemaHeader string
	data               []byte
	value              record.Value
	decoded, changed   bool
}

func (p *part) begin(data []byte) {
	p.data, p.value, p.decoded, p.changed = data, record.Value{}, data == nil, false
}

func (s *subject) begin(r *record.Record) {
	s.record, s.ownHeaders = r, -1
	if r.Value == nil {
		s.reset()
	}
	s.key.begin(r.Key)
	s.value.begin(r.Value)
}

func (s *subject) decode(p *part) (*record.Value, error) {
	if !p.decoded {
		v, err := p.Decoder.Decode(s.ctx, s.record.Original, p.data, s.memory)
		if err != nil {
			return nil, blame("cannot read the "+p.name, err)
		}
		p.value, p.decoded = v, true
	}
	return &p.value, nil
}

func (s *subject) Record() *record.Record        { return s.record }
func (s *subject) Key() (*record.Value, error)   { return s.decode(&s.key) }
func (s *subject) Value() (*record.Value, error) { return s.decode(&s.value) }

func (s *subject) isTombstone() bool {
	return s.value.data == nil || s.value.changed && s.value.value.Kind == record.Null
}

// label gives a body that was written anew its encoder's media type. Readers know a structured
// CloudEvent by its own, so it has that for just as long as it is one.
func (s *subject) label() {
	if s.contentType == nil {
		s.contentType = []byte(s.value.Encoder.ContentType())
	}
	r := s.record
	staysEvent := func() bool { return !s.value.Differs && s.value.value.Field("specversion") != nil }
	if !namesEvent(r.ContentType) || !staysEvent() {
		r.ContentType = s.contentType
	}
	// A raw copy from Kafka has the content type among its headers.
	at := slices.IndexFunc(r.Headers, func(h record.Header) bool {
		return bytes.EqualFold(h.Key, []byte("content-type")) && namesEvent(h.Value)
	})
	if at >= 0 && !staysEvent() {
		s.editHeaders(func(all []record.Header) []record.Header {
			all[at].Value = s.contentType
			return all
		})
	}
}

func namesEvent(contentType []byte) bool {
	const name = "application/cloudevents+json"
	return len(contentType) >= len(name) && bytes.EqualFold(contentType[:len(name)], []byte(name))
}

// lend copies text, which was appended to s.text[:0], to memory that lasts as long as the record's values.
func (s *subject) lend(text []byte) []byte {
	s.text = text
	return append(s.memory.Text(len(text)), text...)
}

// cache forgets everything when it is full, since records can bring any number of names and schemas.
type cache[K comparable, V any] map[K]V

const cacheSize = 4096

func (c *cache[K, V]) put(key K, value V) V {
	if *c == nil || len(*c) >= cacheSize {
		*c = cache[K, V]{}
	}
	(*c)[key] = value
	return value
}

// retyping is one way to make a Type from another.
type retyping struct{ change func(*record.Type) }

type derivation struct {
	from *record.Type
	by   *retyping
}

// retype gives the same pointer each time, which encoders rely on for speed. No Type stays none.
func (s *subject) retype(from *record.Type, by *retyping) *record.Type {
	if from == nil {
		return nil
	}
	if known, ok := s.types[derivation{from, by}]; ok {
		return known
	}
	derived := *from
	// Native and Union speak of the old type.
	derived.Optional, derived.Native, derived.Union = isOptional(from), nil, nil
	by.change(&derived)
	return s.types.put(derivation{from, by}, &derived)
}
