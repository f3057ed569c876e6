package transform

import (
	"errors"
	"slices"

	"sluice/app/internal/config"
	"sluice/app/internal/record"
	"sluice/app/internal/transform/expression"
	"sluice/app/internal/transform/syntax"
)

// edit changes a key, a value or a part of one.
type edit func(*subject, *record.Value) error

// test tells whether a record is of some sort.
type test func(*subject) (bool, error)

func compileStep(t *config.Transform) (step, error) {
	run, err := compileOperation(t)
	if err == nil && t.Unless != nil {
		run, err = guard(run, t.Unless, false)
	}
	if err == nil && t.When != nil {
		run, err = guard(run, t.When, true)
	}
	return run, err
}

func compileOperation(t *config.Transform) (step, error) {
	switch {
	case t.ValueToKey != nil:
		return valueToKey(t.ValueToKey, t.NullAsDefault)
	case t.AddHeader != nil:
		return addHeader(t.AddHeader), nil
	case t.RemoveHeaders != nil:
		return removeHeaders(t.RemoveHeaders), nil
	case t.Route != nil:
		return route(t.Route)
	case t.Filter != "":
		return guard(discard, &config.Condition{Expression: t.Filter}, false)
	case t.Discard:
		return discard, nil
	}
	change, err := compileEdit(t)
	if err != nil {
		return nil, err
	}
	return applyEdit(t, change)
}

func discard(*subject) error { return errDiscard }

func compileEdit(t *config.Transform) (edit, error) {
	switch {
	case t.KeyToField != nil:
		return keyToField(t.KeyToField), nil
	case t.Rename != nil:
		return rename(t.Rename), nil
	case t.Select != nil:
		return keepFields(t.Select, true), nil
	case t.Remove != nil:
		return keepFields(t.Remove, false), nil
	case t.Insert != nil:
		return insert(t.Insert), nil
	case t.Mask != nil:
		return mask(t.Mask), nil
	case t.Cast != nil:
		return cast(t.Cast), nil
	case t.ConvertTime != nil:
		return convertTime(t.ConvertTime)
	case t.Flatten != nil:
		return flatten(t.Flatten.Delimiter, t.NullAsDefault), nil
	case t.Extract != nil:
		return extract(t.Extract, t.NullAsDefault)
	case t.Hoist != "":
		return hoist(t.Hoist), nil
	case t.SetSchema != nil:
		return setSchema(t.SetSchema), nil
	case t.FieldsToHeaders != nil:
		return fieldsToHeaders(t.FieldsToHeaders, t.NullAsDefault), nil
	}
	return nil, errors.New("the step names no operation")
}

// applyEdit makes a step of an edit. It alone decides what becomes of null keys and tombstones.
func applyEdit(t *config.Transform, change edit) (step, error) {
	onKey, writes := t.Of == "key", t.FieldsToHeaders == nil || t.FieldsToHeaders.Move
	if t.NullAsDefault && writes {
		change = withDefaults(change)
	}
	inner := change
	var path []string
	if t.At != "" {
		var err error
		if path, err = syntax.ParsePath(t.At); err != nil {
			return nil, err
		}
		change = nested(path, change).apply
	}
	wrapsNull, converts := onKey && t.Hoist != "" && t.At == "", convertedBy(t) != nil
	forTombstone := onTombstone(t, path, inner, change)
	return func(s *subject) error {
		p := &s.value
		if onKey {
			p, s.keyConverted = &s.key, s.keyConverted || converts
		} else if p.data == nil {
			return forTombstone(s)
		}
		v, err := s.decode(p)
		if err != nil || v.Kind == record.Null && !wrapsNull {
			return err
		}
		p.changed = p.changed || writes
		return change(s, v)
	}, nil
}

func withDefaults(change edit) edit {
	return func(s *subject, v *record.Value) error {
		for i := range v.Members {
			v.Members[i].Value = s.orDefault(v.Members[i].Value)
		}
		return change(s, v)
	}
}

// guard runs a step only if a condition's answer is the wanted one.
func guard(run step, condition *config.Condition, wanted bool) (step, error) {
	holds, err := compileTest(condition)
	return func(s *subject) error {
		answer, err := holds(s)
		if errors.Is(err, expression.ErrTombstone) {
			return nil // A question about fields has no answer here, and a delete must not get lost for that.
		}
		if err != nil || answer != wanted {
			return err
		}
		return run(s)
	}, err
}

func compileTest(c *config.Condition) (test, error) {
	switch {
	case c.Source != "":
		pattern, err := syntax.ParsePattern(c.Source)
		return func(s *subject) (bool, error) { return s.rewrite(pattern) != nil, nil }, err
	case c.Header != "":
		named := func(h record.Header) bool { return string(h.Key) == c.Header }
		return func(s *subject) (bool, error) { return slices.ContainsFunc(s.record.Headers, named), nil }, nil
	case c.Expression != "":
		program, err := expression.Compile[bool](c.Expression)
		return func(s *subject) (bool, error) { return program.Evaluate(s) }, err
	}
	return func(s *subject) (bool, error) { return s.isTombstone() == c.Tombstone, nil }, nil
}
