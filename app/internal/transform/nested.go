package transform

import "sluice/app/internal/record"

// descent applies an edit to what a path leads to. Where it meets an array, it goes on in each item.
type descent struct {
	// name is the field to enter, if there is a next.
	name   string
	next   *descent
	change edit
	// mark names this descent in the cache of types.
	mark retyping
}

func nested(path []string, change edit) *descent {
	if len(path) == 0 {
		return &descent{change: change}
	}
	return &descent{name: path[0], next: nested(path[1:], change)}
}

func (d *descent) apply(s *subject, v *record.Value) error {
	switch {
	case v.Kind == record.Null:
		v.Type = d.typeAfter(s, v.Type)
	case v.Kind == record.Array:
		v.Type = d.typeAfter(s, v.Type)
		for i := range v.Members {
			if err := d.apply(s, &v.Members[i].Value); err != nil {
				return err
			}
		}
	case d.next == nil:
		return d.change(s, v)
	default:
		if inner := v.Field(d.name); inner != nil {
			return d.next.apply(s, inner)
		}
	}
	return nil
}

// typeAfter tries the edit on a value of nulls, so that a record with a null or an empty array on
// the path gets the same schema as the others.
func (d *descent) typeAfter(s *subject, before *record.Type) *record.Type {
	if before == nil {
		return nil
	}
	if known, ok := s.types[derivation{before, &d.mark}]; ok {
		return known
	}
	after, trial, headers := before, record.Value{Type: before}, s.record.Headers
	var err error
	switch {
	case before.Kind == record.Array:
		array := *before
		array.Items, array.Default, array.Native = d.typeAfter(s, before.Items), nil, nil
		trial.Type = &array
	case isStruct(&trial):
		trial.Members = s.open(&trial)
		trial.Kind = record.Object
		err = d.apply(s, &trial)
	case d.next == nil:
		err = d.change(s, &trial)
	}
	if s.record.Headers = headers; err == nil {
		after = describe(&trial)
	}
	return s.types.put(derivation{before, &d.mark}, after)
}

// describe gives the Type that a null must have to stand for a value.
func describe(v *record.Value) *record.Type {
	if v.Kind != record.Object || !isStruct(v) {
		return v.Type
	}
	t := *v.Type
	t.Fields, t.Default, t.Native = nil, nil, nil
	for i := range v.Members {
		t.Fields = append(t.Fields, record.Field{Name: string(v.Members[i].Name), Type: describe(&v.Members[i].Value)})
	}
	return &t
}
