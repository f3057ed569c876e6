package avro

import (
	"encoding/binary"
	"errors"
	"math"
	"unicode/utf8"

	"github.com/google/uuid"

	"sluice/app/internal/format/coerce"
	"sluice/app/internal/format/json"
	"sluice/app/internal/record"
)

var (
	errShort = errors.New("ends too early")
	errWire  = errors.New("holds bytes that its type in the schema cannot have")
	errText  = errors.New("is a string that is not UTF-8")
)

type reader struct {
	data   []byte
	memory *record.Memory
	budget coerce.Budget
}

func (p *parsed) Decode(data []byte, memory *record.Memory) (v record.Value, err error) {
	r := reader{data, memory, coerce.NewBudget(len(data), p.fields)}
	if err = r.value(&v, p.root, 0); err == nil && len(r.data) > 0 {
		err = errors.New("goes on after the end of its schema")
	}
	return v, coerce.Malformed("avro", err)
}

func (r *reader) long() (int64, error) {
	n, size := binary.Varint(r.data)
	if size == 0 {
		return 0, errShort
	} else if size < 0 {
		return 0, errWire
	}
	r.data = r.data[size:]
	return n, nil
}

func (r *reader) choice(among int) (int, error) {
	n, err := r.long()
	if err == nil && (n < 0 || n >= int64(among)) {
		err = errWire
	}
	return int(n), err
}

func (r *reader) take(n int64) (data []byte, err error) {
	if n < 0 || n > int64(len(r.data)) {
		return nil, errShort
	}
	data, r.data = r.data[:n:n], r.data[n:]
	return data, nil
}

func (r *reader) bytes() ([]byte, error) {
	n, err := r.long()
	if err != nil {
		return nil, err
	}
	return r.take(n)
}

func (r *reader) string() ([]byte, error) {
	text, err := r.bytes()
	if !utf8.Valid(text) {
		return nil, errText
	}
	return text, err
}

func (r *reader) value(v *record.Value, n *node, depth int) (err error) {
	*v = record.Value{Kind: n.typ.Kind, Type: n.typ}
	switch n.wire {
	case wireNull:
		v.Kind = record.Null
	case wireBoolean, wireFloat, wireDouble:
		return r.fixedWidth(v, n.wire)
	case wireInt, wireLong:
		if v.Int, err = r.long(); err == nil && n.wire == wireInt && v.Int != int64(int32(v.Int)) {
			return errWire
		} else if err == nil && v.Kind != record.Int {
			return coerce.FromTicks(v, v.Int, n.typ)
		}
	case wireString:
		v.Text, err = r.string()
	case wireBytes, wireFixed:
		return r.binary(v, n)
	case wireEnum:
		var i int
		if i, err = r.choice(len(n.symbols)); err == nil {
			v.Text = n.symbols[i]
		}
	case wireUnion:
		var i int
		if i, err = r.choice(len(n.branches)); err == nil {
			return r.value(v, n.branches[i], depth)
		}
	case wireArray, wireMap:
		return r.blocks(v, n, depth)
	case wireRecord:
		if err := r.budget.Spend(int64(len(n.fields)), depth); err != nil {
			return err
		}
		v.Members = r.memory.Members(len(n.fields))[:len(n.fields)]
		for i := range n.fields {
			m, f := &v.Members[i], &n.fields[i]
			m.Name = f.name
			if err := r.value(&m.Value, f.node, depth+1); err != nil {
				return coerce.In(f.name, err)
			}
		}
	}
	return err
}

func (r *reader) fixedWidth(v *record.Value, w wire) error {
	data, err := r.take([...]int64{wireBoolean: 1, wireFloat: 4, wireDouble: 8}[w])
	switch {
	case err != nil:
		return err
	case w == wireFloat:
		v.Float = float64(math.Float32frombits(binary.LittleEndian.Uint32(data)))
	case w == wireDouble:
		v.Float = math.Float64frombits(binary.LittleEndian.Uint64(data))
	case data[0] > 1:
		return errWire
	default:
		v.Int = int64(data[0])
	}
	return nil
}

func (r *reader) binary(v *record.Value, n *node) (err error) {
	if n.wire == wireFixed {
		v.Text, err = r.take(int64(n.size))
	} else {
		v.Text, err = r.bytes()
	}
	if err == nil && v.Kind == record.Decimal {
		v.Text, err = coerce.DecimalText(v.Text, n.typ.Scale, r.memory)
	} else if err == nil && v.Kind == record.String {
		v.Text, err = uuid.UUID(v.Text).MarshalText()
	}
	return err
}

func (r *reader) blocks(v *record.Value, n *node, depth int) error {
	for {
		count, err := r.long()
		if count < 0 { // the block's size in bytes follows
			count = -count
			_, err = r.long()
		}
		if err == nil {
			err = r.budget.Spend(count, depth)
		}
		if err != nil || count == 0 {
			if n.wire == wireMap {
				v.Members = json.Distinct(v.Members)
			}
			return err
		}
		if need := len(v.Members) + int(count); need > cap(v.Members) {
			v.Members = append(r.memory.Members(max(need, 2*cap(v.Members))), v.Members...)
		}
		for range count {
			v.Members = append(v.Members, record.Member{})
			m := &v.Members[len(v.Members)-1]
			if n.wire == wireMap {
				if m.Name, err = r.string(); err != nil {
					return err
				}
			}
			if err := r.value(&m.Value, n.items, depth+1); err != nil {
				return err
			}
		}
	}
}
