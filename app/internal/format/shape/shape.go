// Package shape works out the Type of a whole value, from which a format can write a schema.
package shape

import "sluice/app/internal/record"

// Loose reports whether no schema tells the value's shape, so that it may differ from record to record.
func Loose(v *record.Value) bool { return v.Type == nil || v.Type.Open }

// IsAny reports whether t stands for any JSON value.
func IsAny(t *record.Type) bool { return t.Kind == record.Null && t.Open }

// IsStruct reports whether t is an object with fields, and no map.
func IsStruct(t *record.Type) bool { return t.Kind == record.Object && t.Items == nil }

// Describes reports whether t, which came from Of or from a schema, is the shape of v.
func Describes(t *record.Type, v *record.Value) bool {
	own := v.Type
	switch {
	case own == t && IsAny(t):
		return true
	case Loose(v) || v.Kind == record.Null && !own.Optional || isMixed(v):
		return Widen(t, v, false) == t
	case own.Union == t:
		t = own
	}
	if v.Kind != record.Object || !IsStruct(own) {
		return t == own
	}
	if len(t.Fields) != len(v.Members) || t != own && !sameHead(t, own) {
		return false
	}
	for i := range v.Members {
		if m, f := &v.Members[i], &t.Fields[i]; string(m.Name) != f.Name || !Describes(f.Type, &m.Value) {
			return false
		}
	}
	return true
}

func sameHead(a, b *record.Type) bool {
	return IsStruct(a) && a.Name == b.Name && a.Version == b.Version && a.Optional == b.Optional && a.Doc == b.Doc && a.Native == b.Native
}

// isMixed finds an array or map that its Type does not cover, as when a transform has added to it.
func isMixed(v *record.Value) bool {
	items := v.Type.Items
	if items == nil {
		return v.Kind == record.Array
	}
	for i := range v.Members {
		if !Describes(items, &v.Members[i].Value) {
			return true
		}
	}
	return false
}

// Of gives the shape of v, or nil if parts without a schema have more than MaxFields.
func Of(v *record.Value) *record.Type {
	own := v.Type
	switch {
	case own != nil && IsAny(own):
		return own
	case v.Kind == record.Null && own != nil:
		return optional(own)
	case Loose(v) || isMixed(v):
		return Widen(nil, v, false)
	case v.Kind != record.Object || !IsStruct(own) || Describes(own, v):
		if own.Union != nil {
			return own.Union
		}
		return own
	}
	t := *own
	t.Union, t.Default, t.Fields = nil, nil, make([]record.Field, len(v.Members))
	for i := range v.Members {
		m := &v.Members[i]
		field := Of(&m.Value)
		if field == nil {
			return nil
		}
		if m.Type == nil || m.Type.Optional {
			field = optional(field)
		}
		t.Fields[i] = record.Field{Name: string(m.Name), Type: field}
	}
	return &t
}

func optional(t *record.Type) *record.Type {
	if t.Optional {
		return t
	}
	changed := *t
	changed.Optional = true
	return &changed
}
