package transform

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"sluice/app/internal/config"
	"sluice/app/internal/record"
	"sluice/app/internal/transform/syntax"
)

var plainStruct = &record.Type{Kind: record.Object}

// objectLike makes an object that has a schema if model has one.
func objectLike(model *record.Value, members []record.Member) record.Value {
	object := record.Value{Kind: record.Object, Members: members}
	if model.Type != nil {
		object.Type = plainStruct
	}
	return object
}

func hoist(field string) edit {
	name := []byte(field)
	return func(s *subject, v *record.Value) error {
		*v = objectLike(v, append(s.memory.Members(1), record.Member{Name: name, Value: *v}))
		return nil
	}
}

func extract(settings *config.Extract, defaults bool) (_ edit, err error) {
	path := []string{settings.Field}
	if settings.Path != "" {
		path, err = syntax.ParsePath(settings.Path)
	}
	return func(s *subject, v *record.Value) (err error) {
		*v, err = s.follow(*v, path, defaults)
		return err
	}, err
}

func valueToKey(settings *config.ValueToKey, defaults bool) (step, error) {
	names := toBytes(slices.Concat(settings.Fields, settings.Paths))
	var paths [][]string
	for _, name := range settings.Fields {
		paths = append(paths, []string{name})
	}
	for _, text := range settings.Paths {
		path, err := syntax.ParsePath(text)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return func(s *subject) error {
		v, err := s.Value()
		if err != nil || v.Kind == record.Null {
			return err
		}
		members := s.memory.Members(len(paths))
		for i, path := range paths {
			found, err := s.follow(*v, path, defaults)
			if err != nil {
				return err
			}
			members = append(members, record.Member{Name: names[i], Value: s.clone(found)})
		}
		s.key.value, s.key.decoded, s.key.changed = objectLike(v, members), true, true
		return nil
	}, nil
}

func setSchema(settings *config.SetSchema) edit {
	named := &retyping{func(t *record.Type) {
		t.Name, t.Version = cmp.Or(settings.Name, t.Name), cmp.Or(settings.Version, t.Version)
	}}
	return func(s *subject, v *record.Value) error {
		if v.Type == nil {
			return errors.New("needs a schema, and this record has none; set the source's keyFormat or valueFormat")
		}
		v.Type = s.retype(v.Type, named)
		return nil
	}
}

// maxFlatNames bounds the bytes of one record's joined names, which can grow with the square of its size.
const maxFlatNames = 16 << 20

type flattening struct {
	*subject
	delimiter string
	defaults  bool
	size      int
}

func flatten(delimiter string, defaults bool) edit {
	return func(s *subject, v *record.Value) error {
		if err := needObject(v); err != nil {
			return err
		}
		s.members, s.names = s.members[:0], s.names[:0]
		f := flattening{subject: s, delimiter: delimiter, defaults: defaults}
		if err := f.add(nil, *v, false); err != nil {
			return err
		}
		slices.SortFunc(s.names, bytes.Compare)
		for i := 1; i < len(s.names); i++ {
			if bytes.Equal(s.names[i-1], s.names[i]) {
				return fmt.Errorf("two fields would be named %.100q; choose another delimiter", s.names[i])
			}
		}
		s.unmap(v)
		v.Members = append(s.memory.Members(len(s.members)), s.members...)
		return nil
	}
}

// nests reports whether a value gives way to its fields. A map in a schema does not, since its keys
// are data; nor does the null at which a recursive schema ends.
func (f *flattening) nests(v *record.Value) bool {
	if v.Kind == record.Null {
		return isStruct(v) && !v.Type.Open && !slices.Contains(f.around, v.Type)
	}
	return v.Kind == record.Object && (v.Type == nil || v.Type.Items == nil)
}

func (f *flattening) add(prefix []byte, object record.Value, optional bool) error {
	f.around = append(f.around, object.Type)
	defer func() { f.around = f.around[:len(f.around)-1] }()
	optional = optional || isOptional(object.Type)
	for _, m := range f.open(&object) {
		if len(prefix) > 0 {
			size := len(prefix) + len(f.delimiter) + len(m.Name)
			if f.size += size; f.size > maxFlatNames {
				return fmt.Errorf("the joined names take over %d MiB; remove the nested fields first", maxFlatNames>>20)
			}
			m.Name = append(append(append(f.memory.Text(size), prefix...), f.delimiter...), m.Name...)
		}
		if f.defaults && object.Kind != record.Null {
			m.Value = f.orDefault(m.Value)
		}
		if f.nests(&m.Value) {
			if err := f.add(m.Name, m.Value, optional); err != nil {
				return err
			}
			continue
		}
		if optional {
			m.Type = f.optional(m.Type)
		}
		f.members, f.names = append(f.members, m), append(f.names, m.Name)
	}
	return nil
}
