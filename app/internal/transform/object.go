package transform

import (
	"fmt"
	"slices"

	"sluice/app/internal/record"
)

func needObject(v *record.Value) error {
	if v.Kind == record.Object {
		return nil
	}
	return fmt.Errorf("needs an object, but got %s; put a hoist step first, or set the source's keyFormat or valueFormat", v.Kind)
}

// isStruct reports whether a schema fixes which fields an object has.
func isStruct(v *record.Value) bool {
	return v.Type != nil && v.Type.Kind == record.Object && v.Type.Items == nil
}

func indexOf(names []string, name []byte) int {
	for i := range names {
		// Most names of one length differ in their first byte, which takes no call to see.
		if n := names[i]; len(n) == len(name) && (n == "" || n[0] == name[0]) && n == string(name) {
			return i
		}
	}
	return -1
}

var mapToStruct = &retyping{func(t *record.Type) { t.Items = nil }}

// unmap lets the fields of a map differ in type.
func (s *subject) unmap(v *record.Value) {
	if v.Type != nil && v.Type.Items != nil {
		v.Type = s.retype(v.Type, mapToStruct)
	}
}

// set overwrites a field or adds it last. Its type counts only if the object has one.
func (s *subject) set(v *record.Value, name []byte, to record.Value) {
	if v.Type == nil {
		to.Type = nil
	}
	s.unmap(v)
	if old := v.Field(string(name)); old != nil {
		*old = to
		return
	}
	if len(v.Members) == cap(v.Members) {
		v.Members = append(s.memory.Members(len(v.Members)+2), v.Members...)
	}
	v.Members = append(v.Members, record.Member{Name: name, Value: to})
}

// onFields applies an edit to some fields, or to the whole if none is named. As in Kafka Connect,
// a field that is absent is added as null unless there is a schema.
func onFields(names []string, change edit) edit {
	if len(names) == 0 {
		return change
	}
	spelled := toBytes(names)
	return func(s *subject, v *record.Value) error {
		if err := needObject(v); err != nil {
			return err
		}
		for i := range v.Members {
			if m := &v.Members[i]; indexOf(names, m.Name) >= 0 {
				was := m.Type
				if err := change(s, &m.Value); err != nil {
					return fmt.Errorf("field %s: %w", m.Name, err)
				}
				if m.Type != was {
					s.unmap(v)
				}
			}
		}
		for i, name := range names {
			if v.Type == nil && v.Field(name) == nil {
				s.set(v, spelled[i], record.Value{})
			}
		}
		return nil
	}
}

func toBytes(texts []string) [][]byte {
	all := make([][]byte, len(texts))
	for i, text := range texts {
		all[i] = []byte(text)
	}
	return all
}

// isOptional also holds for a member of a union that allows null.
func isOptional(t *record.Type) bool {
	return t != nil && (t.Optional || t.Union != nil && t.Union.Optional)
}

var toOptional = &retyping{func(t *record.Type) { t.Optional = true }}

func (s *subject) optional(t *record.Type) *record.Type {
	if isOptional(t) {
		return t
	}
	return s.retype(t, toOptional)
}

// open gives the members of an object. Those of a null struct are nulls, so that its schema does not vary with the data.
func (s *subject) open(v *record.Value) []record.Member {
	if v.Kind != record.Null || v.Type == nil {
		return v.Members
	}
	members := s.memory.Members(len(v.Type.Fields))
	for _, f := range v.Type.Fields {
		name := append(s.memory.Text(len(f.Name)), f.Name...)
		members = append(members, record.Member{Name: name, Value: record.Value{Type: f.Type}})
	}
	return members
}

// follow gives what a path leads to in an object. What is absent is null, unless a schema rules it out.
func (s *subject) follow(v record.Value, path []string, defaults bool) (record.Value, error) {
	for _, name := range path {
		if v.Kind != record.Null {
			if err := needObject(&v); err != nil {
				return v, err
			}
		}
		v.Members = s.open(&v)
		switch next := v.Field(name); {
		case next == nil && isStruct(&v) && !v.Type.Open:
			return v, fmt.Errorf("the schema has no field %s; check the name's spelling and case", name)
		case next == nil && v.Type != nil:
			v = record.Value{Type: v.Type.Items}
		case next == nil:
			v = record.Value{}
		case defaults && v.Kind != record.Null:
			v = s.orDefault(*next)
		default:
			v = *next
		}
	}
	if v.Kind == record.Null {
		v.Type = s.optional(v.Type)
	}
	return v, nil
}

func (s *subject) orDefault(v record.Value) record.Value {
	if v.Kind != record.Null || v.Type == nil || v.Type.Default == nil {
		return v
	}
	filled := s.clone(*v.Type.Default)
	filled.Type = v.Type
	return filled
}

// clone copies all that an edit may change in place.
func (s *subject) clone(v record.Value) record.Value {
	if len(v.Members) > 0 {
		v.Members = append(s.memory.Members(len(v.Members)), v.Members...)
		for i := range v.Members {
			v.Members[i].Value = s.clone(v.Members[i].Value)
		}
	}
	v.Members = slices.Clip(v.Members)
	return v
}
