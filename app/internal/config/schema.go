package config

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

type schema = map[string]any

// JSONSchema describes a Pipeline for editors, in draft 7, which all of them know. It states what
// the tags declare. Rules between settings, and the ranges of durations, are left to Load.
func JSONSchema() ([]byte, error) {
	defs := definitions{}
	pipeline := defs.section(reflect.TypeFor[pipelineResource](), true)
	defs.section(reflect.TypeFor[reference](), true)
	text, err := json.MarshalIndent(schema{
		"$schema":     "http://json-schema.org/draft-07/schema#",
		"title":       "sluice Pipeline",
		"definitions": defs,
		// A file may hold Dapr's resources beside a Pipeline.
		"if":   schema{"type": "object", "required": []string{"apiVersion"}, "properties": schema{"apiVersion": matching(`dapr\.io/.*`)}},
		"else": pipeline,
	}, "", "  ")
	return append(text, '\n'), err
}

// definitions holds a schema for each struct of settings, by its name.
type definitions map[string]schema

func definition(name string) schema { return schema{"$ref": "#/definitions/" + name} }

func (defs definitions) section(t reflect.Type, literal bool) schema {
	if defs[t.Name()] != nil {
		return definition(t.Name())
	}
	properties := schema{}
	object := schema{"type": "object", "additionalProperties": false, "properties": properties}
	defs[t.Name()] = object
	if t == reflect.TypeFor[reference]() {
		object["minProperties"], object["maxProperties"] = 1, 1
	}
	var required []string
	for _, s := range settingsOf(t) {
		// In a resource, all but the spec is literal.
		property := schema{"anyOf": defs.forms(s, s.field.Type, s.literal || literal && s.field.Type != reflect.TypeFor[Pipeline]())}
		if s.doc != "" {
			property["description"] = links.ReplaceAllString(s.doc, "$1")
		}
		if s.fallback != "" {
			property["default"] = typed(s.fallback)
		}
		if properties[s.key] = property; s.required {
			required = append(required, s.key)
			object["required"] = required
		}
	}
	return definition(t.Name())
}

var links = regexp.MustCompile(`\[([^\]]+)\]\([^)]+\)`)

// forms lists the ways to write a value. It mirrors decoder.value.
func (defs definitions) forms(s setting, t reflect.Type, literal bool) (forms []schema) {
	switch {
	case t == reflect.TypeFor[*node]():
		return []schema{{}}
	case t.Kind() == reflect.Map:
		return []schema{{"type": "object", "additionalProperties": schema{"anyOf": defs.forms(setting{words: s.words, min: s.min, max: s.max, oneOf: s.oneOf, exact: true}, t.Elem(), literal)}}}
	case t.Kind() == reflect.Slice:
		forms = []schema{{"type": "array", "items": schema{"anyOf": defs.forms(s, t.Elem(), literal)}}}
		if s.required {
			forms[0]["minItems"] = 1
		}
	case isSection(t):
		object := defs.section(structOf(t), literal)
		if s.oneOf {
			object = schema{"allOf": []schema{object}, "minProperties": 1, "maxProperties": 1}
		}
		if len(s.words) == 0 {
			return []schema{object}
		}
		forms = append(wordForms(s.words), object)
	case len(s.words) > 0:
		forms = wordForms(s.words)
	default:
		forms = scalarForms(s, t)
	}
	if literal {
		return forms
	}
	return append(forms, definition("reference"))
}

func scalarForms(s setting, t reflect.Type) []schema {
	switch t {
	case reflect.TypeFor[bool]():
		return wordForms([]string{"true", "false"})
	case reflect.TypeFor[time.Time]():
		return []schema{matching(`\d{4}-\d\d-\d\d[Tt]\d?\d:\d\d:\d\d([.,]\d+)?([Zz]|[+-]\d\d:\d\d)`)}
	case reflect.TypeFor[time.Duration]():
		return []schema{matching(`\+?(0|([\d.]+ *([NnUuµμMm]?[Ss]|[MmHh]) *)+)`), {"const": 0}}
	case reflect.TypeFor[int](), reflect.TypeFor[int64]():
		number := schema{"type": "integer"}
		for keyword, bound := range map[string]string{"minimum": s.min, "maximum": s.max} {
			if bound != "" {
				number[keyword] = json.Number(bound)
			}
		}
		return []schema{number, matching(`[+-]?\d+`)}
	}
	// What looks like a number is text as typed.
	text := schema{"type": []string{"string", "number", "boolean"}}
	if !s.exact && t != reflect.TypeFor[Secret]() {
		text["pattern"] = `\S`
	}
	return []schema{text}
}

// wordForms has the words for an editor to offer, and a pattern for their other spellings.
func wordForms(words []string) []schema {
	values := make([]any, len(words))
	for i, word := range words {
		values[i] = typed(word)
	}
	var anyCase strings.Builder
	for _, r := range strings.Join(words, "|") {
		if unicode.IsLetter(r) {
			anyCase.WriteString(string([]rune{'[', unicode.ToUpper(r), unicode.ToLower(r), ']'}))
		} else {
			anyCase.WriteRune(r)
		}
	}
	return []schema{{"enum": values}, matching("(" + anyCase.String() + ")")}
}

func matching(pattern string) schema {
	return schema{"type": "string", "pattern": `^\s*` + pattern + `\s*$`}
}

// typed gives the value that YAML reads from a tag's text.
func typed(text string) any {
	if number, err := strconv.ParseInt(text, 10, 64); err == nil {
		return number
	}
	if text == "true" || text == "false" {
		return text == "true"
	}
	return text
}

// structOf gives the struct of settings that t holds, or nil.
func structOf(t reflect.Type) reflect.Type {
	switch {
	case t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map:
		return structOf(t.Elem())
	case isSection(t):
		return t
	}
	return nil
}
