package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/google/uuid"

	"sluice/app/internal/format/coerce"
	"sluice/app/internal/format/json"
	"sluice/app/internal/record"
)

var errNoBranch = errors.New("fits no type of its union in the schema")

type writer struct {
	out []byte
	// misses counts the branches of unions that were tried in vain.
	misses int
}

func (p *parsed) Append(to []byte, v *record.Value) ([]byte, error) {
	w := writer{out: to}
	if err := w.value(v, p.root, 0); err != nil {
		return to, coerce.Malformed("avro", err)
	}
	return w.out, nil
}

func (w *writer) long(n int64) { w.out = binary.AppendVarint(w.out, n) }

func (w *writer) bytes(data []byte) {
	w.long(int64(len(data)))
	w.out = append(w.out, data...)
}

func (w *writer) value(v *record.Value, n *node, depth int) error {
	if depth > record.MaxDepth {
		return coerce.ErrDepth
	}
	switch n.wire {
	case wireUnion:
		return w.union(v, n, depth)
	case wireInt, wireLong:
		return w.integer(v, n)
	case wireFloat:
		f, err := coerce.Float(v, 32)
		w.out = binary.LittleEndian.AppendUint32(w.out, math.Float32bits(float32(f)))
		return err
	case wireDouble:
		f, err := coerce.Float(v, 64)
		w.out = binary.LittleEndian.AppendUint64(w.out, math.Float64bits(f))
		return err
	case wireBytes, wireFixed:
		return w.binary(v, n)
	case wireString:
		if n.logical == jsonLogicalType && (v.Kind != record.String || v.Type == nil || v.Type.Open) {
			w.bytes(json.Append(nil, v))
			return nil
		}
	}
	if want := plainTypes[n.wire].Kind; v.Kind != want {
		return coerce.Mismatch(v, want)
	}
	switch n.wire {
	case wireBoolean:
		w.out = append(w.out, byte(v.Int))
	case wireString:
		w.bytes(v.Text)
	case wireEnum:
		i, ok := n.index[string(v.Text)]
		if !ok {
			return coerce.ErrSymbol
		}
		w.long(int64(i))
	case wireArray, wireMap:
		return w.block(v, n, depth)
	case wireRecord:
		return w.record(v, n, depth)
	}
	return nil
}

func (w *writer) integer(v *record.Value, n *node) (err error) {
	var number int64
	if n.typ.Kind == record.Int {
		number, err = coerce.Int(v, n.typ.Bits)
	} else {
		number, err = coerce.Ticks(v, n.typ)
	}
	w.long(number)
	return err
}

func (w *writer) binary(v *record.Value, n *node) (err error) {
	data := v.Text
	switch {
	case v.Kind == record.Bytes:
	case n.typ.Kind == record.Decimal:
		data, err = decimalBytes(v, n)
	case n.typ.Kind == record.String:
		id, parseErr := uuid.ParseBytes(v.Text)
		if data = id[:]; parseErr != nil || v.Kind != record.String {
			err = errors.New("is not a UUID")
		}
	default:
		data, err = coerce.Bytes(v)
	}
	switch {
	case err != nil:
		return err
	case n.wire == wireBytes:
		w.bytes(data)
	case len(data) != n.size:
		return fmt.Errorf("has %d bytes, but the schema wants %d", len(data), n.size)
	default:
		w.out = append(w.out, data...)
	}
	return nil
}

func decimalBytes(v *record.Value, n *node) ([]byte, error) {
	unscaled, err := coerce.Unscaled(v, n.typ.Scale)
	if err != nil {
		return nil, err
	}
	if unscaled.CmpAbs(coerce.PowerOfTen(min(n.typ.Precision, coerce.MaxDigits))) >= 0 {
		return nil, fmt.Errorf("has more than the %d digits that the schema allows", n.typ.Precision)
	}
	data := coerce.TwosComplement(unscaled)
	padded := make([]byte, max(n.size-len(data), 0))
	for i := range padded {
		padded[i] = byte(int8(data[0]) >> 7)
	}
	return append(padded, data...), nil
}

func (w *writer) block(v *record.Value, n *node, depth int) error {
	if len(v.Members) > 0 {
		w.long(int64(len(v.Members)))
	}
	for i := range v.Members {
		if n.wire == wireMap {
			w.bytes(v.Members[i].Name)
		}
		if err := w.value(&v.Members[i].Value, n.items, depth+1); err != nil {
			return err
		}
	}
	w.long(0)
	return nil
}

var null record.Value

func (w *writer) record(v *record.Value, n *node, depth int) error {
	var few [32]*record.Value
	places := few[:min(len(n.fields), len(few))]
	if len(n.fields) > len(few) {
		places = make([]*record.Value, len(n.fields))
	}
	if err := n.index.Arrange(v, places); err != nil {
		return err
	}
	for i, member := range places {
		f := &n.fields[i]
		switch {
		case member != nil:
		case f.fallback != nil:
			member = f.fallback
		case f.node.typ.Optional:
			member = &null
		default:
			return coerce.In(f.name, coerce.ErrMissing)
		}
		if err := w.value(member, f.node, depth+1); err != nil {
			return coerce.In(f.name, err)
		}
	}
	return nil
}

// How well a branch of a union suits a value, from best to worst.
const (
	sameType = iota
	sameKind
	convertible
	unsuited
)

func suit(v *record.Value, n *node) int {
	t, kind, bits := n.typ, v.Kind, 64
	if v.Type != nil && v.Type.Bits != 0 {
		bits = v.Type.Bits
	}
	if kind == record.Number {
		if kind = record.Float; coerce.IsInteger(v) {
			kind = record.Int
		}
	}
	switch {
	case (kind == record.Null) != (n.wire == wireNull):
		return unsuited
	case kind == record.Null || v.Type == t:
		return sameType
	case kind != t.Kind || t.Bits != 0 && t.Bits < bits:
		return convertible
	case v.Type != nil && v.Type.Name == t.Name && v.Type.Bits == t.Bits && (v.Type.Items == nil) == (t.Items == nil):
		return sameType
	}
	return sameKind
}

// union takes the first of the best-suited branches that can hold the value.
func (w *writer) union(v *record.Value, n *node, depth int) error {
	start := len(w.out)
	var first error
	for rank := range unsuited {
		for i, branch := range n.branches {
			if suit(v, branch) != rank {
				continue
			}
			w.long(int64(i))
			err := w.value(v, branch, depth)
			if err == nil {
				return nil
			}
			if w.out = w.out[:start]; first == nil {
				first = err
			}
			// Nested unions of like records could otherwise take exponential time.
			if w.misses++; w.misses > 10_000+16*start {
				return first
			}
		}
	}
	if first == nil {
		return errNoBranch
	}
	return first
}
