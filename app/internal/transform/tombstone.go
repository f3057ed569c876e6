package transform

import (
	"fmt"
	"slices"

	"sluice/app/internal/config"
	"sluice/app/internal/record"
)

// tombstone is what the steps leave for a record without a value, so that a sink can tell what to delete.
type tombstone struct {
	// standIn takes the steps in place of the value, and so gets the fields that come from the key.
	standIn record.Value
	// marks has a mark for each field that a step would have converted. Later steps move it as they would the field.
	marks       record.Value
	conversions []conversion
	// keyConverted says that the pipeline converts the key itself.
	keyConverted bool
}

// conversion is what a step would have done to the field that has a mark.
type conversion struct {
	mark   int64
	change edit
	// field is what change knows it as. It is empty for an edit of the whole.
	field string
}

func (t *tombstone) reset() {
	*t = tombstone{standIn: record.Value{Kind: record.Object}, conversions: t.conversions[:0]}
}

// convertedBy names the fields whose values a step changes. An empty name stands for the whole.
func convertedBy(t *config.Transform) []string {
	var fields []string
	switch {
	case t.ConvertTime != nil:
		return []string{t.ConvertTime.Field}
	case t.Cast != nil:
		fields = t.Cast.Fields
	case t.Mask != nil:
		fields = t.Mask.Fields
	default:
		return nil
	}
	if len(fields) == 0 {
		return []string{""}
	}
	return fields
}

// onTombstone makes the step that an edit is for a tombstone. inner is the edit before it was put at a path.
func onTombstone(t *config.Transform, path []string, inner, change edit) step {
	addsField, converted := t.KeyToField != nil || t.Insert != nil, convertedBy(t)
	movesFields := t.Rename != nil || t.Select != nil || t.Remove != nil || t.Flatten != nil || t.Extract != nil || t.Hoist != ""
	return func(s *subject) error {
		if !s.options.SinkTakesValues || t.SetSchema != nil {
			return nil
		}
		for _, field := range converted {
			s.conversions = append(s.conversions, conversion{s.mark(path, field), inner, field})
		}
		if movesFields && s.marks.Kind != record.Null && change(s, &s.marks) != nil {
			s.marks = record.Value{}
		}
		if len(s.standIn.Members) == 0 && !addsField {
			return nil
		}
		err := change(s, &s.standIn)
		if s.standIn.Kind != record.Object {
			s.standIn = record.Value{Kind: record.Object}
		}
		return err
	}
}

// mark gives the mark of a field, which it makes if there is none.
func (s *subject) mark(path []string, field string) int64 {
	if field != "" {
		path = append(slices.Clip(path), field)
	}
	v := &s.marks
	for _, name := range path {
		if v.Kind != record.Object {
			*v = record.Value{Kind: record.Object}
		}
		if v.Field(name) == nil {
			s.set(v, []byte(name), record.Value{})
		}
		v = v.Field(name)
	}
	if v.Kind != record.Int {
		*v = record.Value{Kind: record.Int, Int: int64(len(s.conversions))}
	}
	return v.Int
}

// convertKeys gives the stand-in each key field that the steps convert in a value, taken from the key and converted alike.
func (s *subject) convertKeys() error {
	for _, name := range s.options.DeletesBy {
		mark, given, key := s.marks.Field(name), s.standIn.Field(name), &s.key.value
		if key.Kind == record.Object || len(s.options.DeletesBy) > 1 {
			key = key.Field(name)
		}
		if s.keyConverted || mark == nil || mark.Kind != record.Int || given != nil && given.Kind != record.Null || key == nil || key.Kind == record.Null {
			continue
		}
		v, err := s.convert(*key, mark.Int)
		// The bytes of a plain key do not tell whether the field held text or a number.
		if err != nil && key == &s.key.value && key.Kind == record.String && plainNumber.Match(key.Text) {
			v, err = s.convert(record.Value{Kind: record.Number, Text: key.Text}, mark.Int)
		}
		if err != nil {
			return fmt.Errorf(`it is a tombstone whose key cannot be converted as the field %q is: %w; convert the key with a step that has "of: key"`, name, err)
		}
		s.set(&s.standIn, []byte(name), v)
		s.standIn.Field(name).Type = v.Type // which holds its width
	}
	return nil
}

func (s *subject) convert(v record.Value, mark int64) (record.Value, error) {
	v = s.clone(v)
	for _, c := range s.conversions {
		if c.mark != mark {
			continue
		}
		whole := &v
		if c.field != "" {
			whole = &record.Value{Kind: record.Object, Members: []record.Member{{Name: []byte(c.field), Value: v}}}
		}
		if err := c.change(s, whole); err != nil {
			return v, err
		}
		if c.field != "" {
			v = whole.Members[0].Value
		}
	}
	return v, nil
}
