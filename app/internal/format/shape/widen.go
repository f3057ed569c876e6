package shape

import (
	"slices"
	"time"

	"sluice/app/internal/format/coerce"
	"sluice/app/internal/record"
)

// MaxFields is how many fields one value without a schema may add to a Type.
const MaxFields = 2000

// Widen gives a Type that holds v and all that t holds: t itself if that does. New fields are
// optional, so that a registry takes the result as a compatible version. t may be nil. With
// identifiers, its fields are named as by Identifier. The result is nil past MaxFields.
func Widen(t *record.Type, v *record.Value, identifiers bool) *record.Type {
	w := widener{identifiers: identifiers}
	if t = w.widen(t, v); w.added > MaxFields {
		return nil
	}
	return t
}

type widener struct {
	identifiers bool
	added       int
}

// unknown is the type of what has only been null or empty so far.
var unknown = &record.Type{Optional: true}

func (w *widener) widen(t *record.Type, v *record.Value) *record.Type {
	switch {
	case t != nil && IsAny(t):
		return t
	case t == nil || t.Kind == record.Null && t.Choices == nil:
		if v.Kind == record.Null && t != nil && v.Type == nil {
			return optional(t)
		}
		first := w.first(v)
		if t != nil && first.Kind == record.Null && !IsAny(first) && first.Choices == nil {
			return optional(t)
		} else if t != nil {
			return optional(first)
		}
		return first
	case v.Kind == record.Null:
		return optional(t)
	case t.Choices == nil:
		if wider := w.within(t, v); wider != nil {
			return wider
		}
		return w.choose(&record.Type{Optional: t.Optional, Choices: []*record.Type{t}}, v)
	}
	return w.choose(t, v)
}

// first gives the type of a value that is the first in its place.
func (w *widener) first(v *record.Value) *record.Type {
	own := v.Type
	switch {
	case own != nil && IsAny(own):
		return own
	case own != nil && v.Kind == record.Null:
		return optional(own)
	case own != nil && v.Kind != record.Object && v.Kind != record.Array && v.Kind == own.Kind:
		return own
	case own != nil && own.Items != nil:
		return w.within(own, v)
	}
	t := &record.Type{Kind: v.Kind}
	switch v.Kind {
	case record.Null:
		return unknown
	case record.Int, record.Float:
		t.Bits = 64
	case record.Number:
		if _, err := coerce.Int(v, 64); err == nil && coerce.IsInteger(v) {
			return &record.Type{Kind: record.Int, Bits: 64}
		}
		if _, err := coerce.Float(v, 64); err == nil {
			return &record.Type{Kind: record.Float, Bits: 64}
		}
		t.Kind = record.Decimal
	case record.Time, record.Timestamp:
		t.Unit = time.Millisecond
	case record.Array:
		t.Items = unknown
	}
	if wider := w.within(t, v); wider != nil {
		return wider
	}
	return t
}

// choose widens one of a union's choices, or adds one.
func (w *widener) choose(union *record.Type, v *record.Value) *record.Type {
	place, wider := len(union.Choices), (*record.Type)(nil)
	for i, choice := range union.Choices {
		// Only one object or array is tried, or nested unions would multiply the work.
		if wider != nil && (v.Kind == record.Object || v.Kind == record.Array) {
			break
		}
		if found := w.within(choice, v); found == choice {
			return union
		} else if found != nil && wider == nil {
			place, wider = i, found
		}
	}
	changed := *union
	if changed.Choices = slices.Clone(union.Choices); wider != nil {
		changed.Choices[place] = wider
		return &changed
	}
	first := w.first(v)
	if slices.ContainsFunc(union.Choices, func(c *record.Type) bool { return c.Kind == first.Kind }) {
		return union // no type holds this value, and writing it will say why
	}
	changed.Choices = append(changed.Choices, first)
	return &changed
}

// within widens t without making a union of it, or gives nil.
func (w *widener) within(t *record.Type, v *record.Value) *record.Type {
	switch {
	case coerce.IsNumber(v):
		return widenNumber(t, v)
	case v.Kind != t.Kind:
		if _, err := coerce.Moment(v, t.Kind); v.Kind == record.String && t.Kind >= record.Date && t.Kind <= record.Timestamp && err == nil {
			return t
		}
		return nil
	case IsStruct(t):
		return w.fields(t, v)
	case t.Items != nil:
		items := t.Items
		for i := range v.Members {
			items = w.widen(items, &v.Members[i].Value)
		}
		if items != t.Items {
			return with(t, func(t *record.Type) { t.Items = items })
		}
	case t.Symbols != nil && !slices.Contains(t.Symbols, string(v.Text)):
		return &record.Type{Kind: record.String, Optional: t.Optional}
	case v.Kind == record.Time || v.Kind == record.Timestamp:
		if v.Nanos != 0 && t.Unit != time.Nanosecond {
			return with(t, func(t *record.Type) { t.Unit = time.Nanosecond })
		}
		if v.Int%1000 != 0 && t.Unit != time.Nanosecond && t.Unit != time.Microsecond {
			return with(t, func(t *record.Type) { t.Unit = time.Microsecond })
		}
	}
	return t
}

func widenNumber(t *record.Type, v *record.Value) *record.Type {
	switch t.Kind {
	case record.Int:
		if _, err := coerce.Int(v, 64); err != nil {
			if coerce.IsInteger(v) {
				return nil
			}
			return &record.Type{Kind: record.Float, Bits: 64, Optional: t.Optional}
		}
		if _, err := coerce.Int(v, t.Bits); err != nil {
			return &record.Type{Kind: record.Int, Bits: 64, Optional: t.Optional}
		}
	case record.Float, record.Number:
		if _, err := coerce.Float(v, 64); err != nil || v.Kind == record.Decimal {
			return nil
		}
	case record.Decimal:
		if _, scale, err := coerce.Digits(v); err == nil && scale > t.Scale {
			return &record.Type{Kind: record.Decimal, Scale: scale, Optional: t.Optional}
		}
	default:
		return nil
	}
	return t
}

func (w *widener) fields(t *record.Type, v *record.Value) *record.Type {
	wider := t
	set := func(i int, f record.Field) {
		if wider == t {
			wider = with(t, func(t *record.Type) { t.Fields = slices.Clone(t.Fields) })
		}
		if i == len(wider.Fields) {
			wider.Fields = append(wider.Fields, f)
		}
		wider.Fields[i] = f
	}
	present := make([]bool, len(t.Fields))
	for i := range v.Members {
		m := &v.Members[i]
		if w.added > MaxFields {
			return t
		}
		name := string(m.Name)
		if w.identifiers {
			name = Identifier(name)
		}
		place := i
		if i >= len(t.Fields) || t.Fields[i].Name != name {
			place = slices.IndexFunc(t.Fields, func(f record.Field) bool { return f.Name == name })
		}
		if place < 0 {
			w.added++
			set(len(wider.Fields), record.Field{Name: string(m.Name), Type: optional(w.first(&m.Value))})
			continue
		}
		present[place] = true
		if f := t.Fields[place]; m.Type != f.Type || m.Kind == record.Object || m.Kind == record.Array || m.Kind == record.Null {
			if field := w.widen(f.Type, &m.Value); field != f.Type {
				set(place, record.Field{Name: f.Name, Type: field})
			}
		}
	}
	for i, f := range t.Fields {
		if !present[i] && !f.Type.Optional && f.Type.Default == nil {
			set(i, record.Field{Name: f.Name, Type: optional(f.Type)})
		}
	}
	return wider
}

// with gives a changed copy, of which the original's schema no longer speaks.
func with(t *record.Type, change func(*record.Type)) *record.Type {
	changed := *t
	changed.Native, changed.Union = nil, nil
	change(&changed)
	return &changed
}
