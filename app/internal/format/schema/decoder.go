package schema

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/google/uuid"

	"sluice/app/internal/record"
)

// A schema is named by one of these bytes and its number or GUID.
const (
	idMagic, idSize     = 0, 1 + 4
	guidMagic, guidSize = 1, 1 + 16
)

// Decoder is a record.Decoder of records that name their schema, in a header or in their first bytes.
type Decoder struct {
	registry *Registry
	header   string
	lastID   id
	last     Schema
}

// NewDecoder serves one lane. header is record.KeySchemaHeader or record.ValueSchemaHeader.
func NewDecoder(registry *Registry, header string) *Decoder {
	return &Decoder{registry: registry, header: header}
}

// Decode implements record.Decoder.
func (d *Decoder) Decode(ctx context.Context, r *record.Record, data []byte, memory *record.Memory) (record.Value, error) {
	for i := len(r.Headers) - 1; i >= 0; i-- {
		if h := r.Headers[i]; string(h.Key) == d.header && h.Value != nil {
			s, _, err := d.schema(ctx, h.Value, true)
			if err != nil {
				return record.Value{}, err
			}
			return s.Decode(data, memory)
		}
	}
	s, data, err := d.schema(ctx, data, false)
	if err != nil {
		return record.Value{}, err
	}
	return s.Decode(data, memory)
}

func (d *Decoder) schema(ctx context.Context, data []byte, inHeader bool) (_ Schema, rest []byte, err error) {
	var i id
	switch {
	case len(data) >= idSize && data[0] == idMagic:
		i.number, rest = binary.BigEndian.Uint32(data[1:]), data[idSize:]
	case len(data) >= guidSize && data[0] == guidMagic:
		i.guid, rest = uuid.UUID(data[1:guidSize]), data[guidSize:]
	case inHeader:
		return nil, nil, record.Malformedf("header %s holds no schema id", d.header)
	default:
		return nil, nil, record.Malformedf("the data does not start with a schema id, and has no header %s; for %s without a registry set schemaFile", d.header, d.registry.language.Format)
	}
	// A registry answers such a number with a bare 404, as if the URL were wrong.
	if i.number > math.MaxInt32 {
		return nil, nil, record.Malformedf("%d is no schema id", i.number)
	}
	if d.last == nil || i != d.lastID {
		s, err := d.registry.byID(ctx, i)
		if err != nil {
			return nil, nil, err
		}
		d.last, d.lastID = s, i
	}
	if indexed, ok := d.last.(Indexed); ok {
		return indexed.ReadIndex(rest)
	}
	return d.last, rest, nil
}
