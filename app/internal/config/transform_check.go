package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"sluice/app/internal/transform/expression"
	"sluice/app/internal/transform/syntax"
)

var (
	transformModifiers = []string{"of", "at", "when", "unless", "nullAsDefault"}
	// recordOperations work on neither key nor value alone.
	recordOperations = []string{"addHeader", "removeHeaders", "route", "filter", "discard"}
)

func transformOperations() []setting {
	return slices.DeleteFunc(slices.Clone(settingsOf(reflect.TypeFor[Transform]())), func(s setting) bool {
		return slices.Contains(transformModifiers, s.key)
	})
}

// Operation is the key of the step's operation, such as keyToField.
func (t *Transform) Operation() string {
	for _, s := range transformOperations() {
		if !reflect.ValueOf(t).Elem().FieldByIndex(s.field.Index).IsZero() {
			return s.key
		}
	}
	return ""
}

func (t *Transform) validate(s section) {
	all := keysOf(transformOperations())
	given := slices.DeleteFunc(slices.Clone(all), func(key string) bool { return !s.given(key) && s.known(key) })
	if len(given) == 0 {
		s.fail("", "names no operation; give one of %s", strings.Join(all, ", "))
		return
	}
	if len(given) > 1 {
		s.fail("", "holds both %s and %s; put '- ' before each, so that they are steps of their own", given[0], given[1])
		return
	}
	operation := given[0]
	t.checkModifiers(s, operation)
	switch operation {
	case "rename":
		checkRenames(s, t.Rename)
	case "select", "remove", "removeHeaders":
		if len(t.Select)+len(t.Remove)+len(t.RemoveHeaders) == 0 {
			s.fail(operation, "is empty; list at least one")
		}
	case "discard":
		if !t.Discard {
			s.fail(operation, "does nothing when false; write true, or remove the step")
		}
	}
	checkSyntax(s, "filter", t.Filter, expression.Compile[bool])
	checkSyntax(s, "at", t.At, syntax.ParsePath)
}

func (t *Transform) checkModifiers(s section, operation string) {
	var unused []string
	switch {
	case slices.Contains(recordOperations, operation):
		unused = []string{"of", "at", "nullAsDefault"}
	case operation == "valueToKey", operation == "keyToField" && t.Of == "key":
		unused = []string{"of"}
		if operation == "valueToKey" {
			unused = append(unused, "at")
		}
	}
	for _, key := range unused {
		if s.given(key) {
			s.failAnyway(key, "does not go with %s; remove it", operation)
		}
	}
}

func checkRenames(s section, names map[string]string) {
	if len(names) == 0 {
		s.fail("rename", "is empty; write it like {old: new}")
	}
	taken := map[string]bool{}
	for _, old := range slices.Sorted(maps.Keys(names)) {
		if key := join("rename", printable(old)); names[old] == "" {
			s.fail(key, "has no new name; give one, or drop the field with a remove step")
		} else if taken[names[old]] {
			s.fail(key, "gets the same name as another field, which would lose one of them; give each its own")
		}
		taken[names[old]] = true
	}
}

// checkSyntax reports what a parser says of a setting, if that is set.
func checkSyntax[T any](s section, key, text string, parse func(string) (T, error)) {
	if text == "" {
		return
	}
	if _, err := parse(text); err != nil && within(s.referenced, join(s.path, key)) {
		s.fail(key, "the referenced value is not valid; write it in place to see why")
	} else if err != nil {
		s.fail(key, "%v", err)
	}
}

// needOneOf reports unless exactly one of some settings is given.
func needOneOf(s section, keys ...string) {
	given := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !s.given(key) && s.known(key) })
	if len(given) != 1 {
		s.fail("", "needs exactly one of %s", strings.Join(keys, ", "))
	}
}

func needDistinct(s section, key string, names []string) {
	if s.given(key) && len(names) == 0 {
		s.fail(key, "is empty; list at least one")
	}
	if sorted := slices.Sorted(slices.Values(names)); len(slices.Compact(sorted)) < len(names) && !slices.Contains(names, "") {
		s.fail(key, "names a field twice; remove one")
	}
}

func (c *Condition) validate(s section) {
	checkSyntax(s, "source", c.Source, syntax.ParsePattern)
	checkSyntax(s, "expression", c.Expression, expression.Compile[bool])
}

func (*Insert) validate(s section) { needOneOf(s, "from", "value") }

func (c *Cast) validate(s section) { needDistinct(s, "fields", c.Fields) }

func (c *ConvertTime) validate(s section) {
	if c.To == "string" && strings.TrimSpace(c.Format) == "" {
		s.fail("format", "is needed to write text; add one like yyyy-MM-dd'T'HH:mm:ss.SSSX")
	}
	checkSyntax(s, "format", c.Format, syntax.ParseTimeFormat)
}

func (e *Extract) validate(s section) {
	needOneOf(s, "field", "path")
	checkSyntax(s, "path", e.Path, syntax.ParsePath)
}

func (*SetSchema) validate(s section) {
	if !s.given("name") && !s.given("version") {
		s.fail("", "is empty; give name, version or both")
	}
}

func (v *ValueToKey) validate(s section) {
	needOneOf(s, "fields", "paths")
	needDistinct(s, "fields", v.Fields)
	needDistinct(s, "paths", v.Paths)
	for i, path := range v.Paths {
		checkSyntax(s, index("paths", i), path, syntax.ParsePath)
	}
}

func (f *FieldsToHeaders) validate(s section) {
	if s.given("headers") && s.known("fields") && len(f.Headers) != len(f.Fields) {
		s.fail("headers", "names %d headers for %d fields; give one for each", len(f.Headers), len(f.Fields))
	}
}

func (r *Route) validate(s section) {
	needOneOf(s, "to", "pattern", "expression")
	if s.given("pattern") != s.given("replacement") {
		s.fail("replacement", "goes with pattern; give both or neither")
	}
	checkSyntax(s, "to", r.To, syntax.ParseTemplate)
	checkSyntax(s, "timeFormat", r.TimeFormat, syntax.ParseTimeFormat)
	checkSyntax(s, "expression", r.Expression, expression.Compile[string])
	checkSyntax(s, "pattern", r.Pattern, func(pattern string) (*syntax.Pattern, error) {
		return syntax.ParseRewrite(pattern, r.Replacement)
	})
}

// checkTransforms refuses a route that would have no effect.
func (p *Pipeline) checkTransforms(s section) {
	key, template := p.Sink.Target()
	for i, t := range p.Transforms {
		switch path := join(index("transforms", i), "route"); {
		case t.Route == nil, p.Sink.part() == nil, strings.Contains(template, "$source"):
		case key == "":
			s.fail(path, "has no effect, as this sink has one destination; remove the step")
		case s.known(key):
			s.fail(path, "has no effect, as %s does not hold $source; write $source there", key)
		}
	}
}
