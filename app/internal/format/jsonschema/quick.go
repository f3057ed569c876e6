package jsonschema

import (
	"bytes"
	"cmp"
	"math"
	"reflect"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"sluice/app/internal/format/coerce"
	"sluice/app/internal/record"
)

// rule checks a schema's structure on the value itself, many times faster than the validator does on a copy.
// It passes only what is valid. What it does not pass goes to the validator, which has the last word.
type rule struct {
	types typeSet
	// whole is set if the schema has a keyword that only the validator knows.
	whole *jsonschema.Schema

	all, any   []*rule
	properties map[string]*rule
	required   []string
	// others is for the other members of an object, and items for those of an array.
	others, items *rule
	// onlyCombines says that all and any leave nothing to check.
	onlyCombines bool
}

type typeSet uint8

const (
	nullType typeSet = 1 << iota
	booleanType
	integerType
	fractionType
	stringType
	arrayType
	objectType
	everyType typeSet = 1<<iota - 1

	// maxHops ends a circle of references.
	maxHops = 6
	// maxPlainDigits are surely within the limit on a number's digits.
	maxPlainDigits = 100
)

var (
	typeSets = map[string]typeSet{
		"null": nullType, "boolean": booleanType, "integer": integerType, "number": integerType | fractionType,
		"string": stringType, "array": arrayType, "object": objectType,
	}
	// ruleKnows lists the fields of a compiled schema that a rule checks, or that check nothing.
	ruleKnows = []string{
		"Bool", "Types", "Ref", "AllOf", "AnyOf", "OneOf", "Required", "Properties", "AdditionalProperties", "Items", "Items2020",
		"DraftVersion", "Location", "ID", "Anchor", "Title", "Description", "Default", "Comment", "ReadOnly", "WriteOnly", "Examples", "Deprecated",
	}
)

// rules makes the rule of each schema once.
type rules map[*jsonschema.Schema]*rule

// of gives, for nil, the rule that allows anything.
func (made rules) of(s *jsonschema.Schema) *rule {
	if r := made[s]; r != nil {
		return r
	}
	r := &rule{types: everyType}
	made[s] = r
	if s == nil {
		r.others, r.items = r, r
		return r
	}
	if s.Bool != nil && !*s.Bool {
		r.types = 0
	} else if s.Types != nil && !s.Types.IsEmpty() {
		r.types = 0
		for _, word := range s.Types.ToStrings() {
			r.types |= typeSets[word]
		}
	}
	if s.Ref != nil {
		r.all = append(r.all, made.of(s.Ref))
	}
	r.all = append(r.all, made.each(s.AllOf)...)
	r.any = made.each(slices.Concat(s.AnyOf, s.OneOf))
	if !isStructural(s) || s.OneOf != nil && (s.AnyOf != nil || !areDisjoint(r.any)) {
		r.whole = s
		return r
	}
	r.required, r.properties = s.Required, map[string]*rule{}
	for name, property := range s.Properties {
		r.properties[name] = made.of(property)
	}
	others, _ := s.AdditionalProperties.(*jsonschema.Schema)
	if r.others = made.of(others); s.AdditionalProperties == false {
		r.others = &rule{}
	}
	items, _ := s.Items.(*jsonschema.Schema)
	r.items = made.of(cmp.Or(items, s.Items2020))
	r.onlyCombines = len(r.all)+len(r.any) > 0 && len(r.properties)+len(r.required) == 0 && r.others == made.of(nil) && r.items == r.others
	return r
}

func (made rules) each(schemas []*jsonschema.Schema) (all []*rule) {
	for _, s := range schemas {
		all = append(all, made.of(s))
	}
	return all
}

func isStructural(s *jsonschema.Schema) bool {
	for field, value := range reflect.ValueOf(s).Elem().Fields() {
		if field.IsExported() && !value.IsZero() && !slices.Contains(ruleKnows, field.Name) {
			return false
		}
	}
	_, isTuple := s.Items.([]*jsonschema.Schema)
	return !isTuple
}

// areDisjoint reports whether no value can pass two of the rules, so that any of them is exactly one.
func areDisjoint(choices []*rule) bool {
	var taken typeSet
	for _, r := range choices {
		types := r.types
		for _, part := range r.all {
			types &= part.types
		}
		if taken&types != 0 {
			return false
		}
		taken |= types
	}
	return true
}

// passes sets doubt if it fails what may be valid, and then tries no other choice: doing so at each
// level would take exponential time where the validator stops at the first.
func (r *rule) passes(v *record.Value, hops int, doubt *bool) bool {
	is := typeOfValue(v)
	switch {
	case *doubt || is == 0 || hops > maxHops:
		*doubt = true
		return false
	case r.types&is == 0:
		if is == fractionType && r.types&integerType != 0 {
			_, err := coerce.Whole(v)
			*doubt = err == nil
		}
		return false
	case r.whole != nil:
		plain, err := toAny(v)
		return err == nil && r.whole.Validate(plain) == nil
	}
	for _, part := range r.all {
		if !part.passes(v, hops+1, doubt) {
			return false
		}
	}
	if r.any != nil && !slices.ContainsFunc(r.any, func(choice *rule) bool { return choice.passes(v, hops+1, doubt) }) {
		return false
	}
	if r.onlyCombines {
		return true
	}
	for i := range v.Members {
		inner := r.items
		if is == objectType {
			inner = cmp.Or(r.properties[string(v.Members[i].Name)], r.others)
		}
		if !inner.passes(&v.Members[i].Value, 0, doubt) {
			return false
		}
	}
	return is != objectType || r.hasRequired(v)
}

// hasRequired begins each search after the last find, as the members are mostly in order.
func (r *rule) hasRequired(v *record.Value) bool {
	at := 0
	for _, name := range r.required {
		steps := 0
		for ; steps < len(v.Members) && string(v.Members[at].Name) != name; steps++ {
			at = (at + 1) % len(v.Members)
		}
		if steps == len(v.Members) {
			return false
		}
	}
	return true
}

// typeOfValue gives no type to a number that takes a closer look, and may take a whole one for a fraction.
func typeOfValue(v *record.Value) typeSet {
	switch {
	case v.Kind == record.Null:
		return nullType
	case v.Kind == record.Bool:
		return booleanType
	case v.Kind == record.Array:
		return arrayType
	case v.Kind == record.Object:
		return objectType
	case v.Kind == record.Int:
		return integerType
	case !coerce.IsNumber(v):
		return stringType
	case math.IsNaN(v.Float) || math.IsInf(v.Float, 0) || len(v.Text) > maxPlainDigits || bytes.ContainsAny(v.Text, "eE"):
		return 0
	case v.Kind == record.Float || bytes.IndexByte(v.Text, '.') >= 0:
		return fractionType
	}
	return integerType
}
