package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// setting is what the tags of a struct field declare:
//
//	key      its name in YAML; a field without one is no setting
//	default  its value when absent, as it would be written
//	enum     the words that it takes, in any letter case; on a struct, the words that may replace the map
//	range    MIN..MAX of a number or duration; MAX may be left out
//	doc      one line for the reference, with 'code' in single quotes
//	is       any of: required; oneOf (a map with exactly one key); literal (takes no references);
//	         path (relative to the YAML file); pem (PEM text); exact (text that keeps its spaces and may be empty)
//
// A field is a string, bool, int, int64, time.Duration, time.Time or Secret; a struct of settings or a
// pointer to one (nil if absent or false); a slice or a map by string of those; or a *node, left as written.
// The settings of an embedded struct count as its holder's.
type setting struct {
	key, fallback, doc                         string
	words                                      []string
	min, max                                   string
	required, oneOf, literal, path, pem, exact bool
	field                                      reflect.StructField
}

// validator is a struct of settings with rules that tags cannot state. It may also fill in derived defaults.
type validator interface{ validate(section) }

// worded is a struct that remembers its form: the enum word that replaced its map, or the key of a oneOf map.
type worded interface{ setWord(string) }

// settingsByType spares each Pipeline the reading of tags, which is most of the work of decoding one.
var settingsByType sync.Map

// settingsOf gives a slice that is shared, and must not be changed.
func settingsOf(t reflect.Type) []setting {
	if known, ok := settingsByType.Load(t); ok {
		return known.([]setting)
	}
	var settings []setting
	for _, field := range reflect.VisibleFields(t) {
		tag := field.Tag
		if tag.Get("key") == "" {
			continue
		}
		is := func(flag string) bool { return slices.Contains(strings.Split(tag.Get("is"), ","), flag) }
		s := setting{
			key: tag.Get("key"), fallback: tag.Get("default"), doc: tag.Get("doc"), field: field,
			required: is("required"), oneOf: is("oneOf"), literal: is("literal"), path: is("path"), pem: is("pem"), exact: is("exact"),
		}
		if enum := tag.Get("enum"); enum != "" {
			s.words = strings.Split(enum, ",")
		}
		s.min, s.max, _ = strings.Cut(tag.Get("range"), "..")
		settings = append(settings, s)
	}
	settingsByType.Store(t, settings)
	return settings
}

func keysOf(settings []setting) []string {
	keys := make([]string, len(settings))
	for i, s := range settings {
		keys[i] = s.key
	}
	return keys
}

// isSection reports whether t is a struct of settings or a pointer to one.
func isSection(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct && len(settingsOf(t)) > 0
}

// word gives the enum word that text spells, or "".
func (s setting) word(text string) string {
	for _, word := range s.words {
		if strings.EqualFold(word, text) {
			return word
		}
	}
	return ""
}

// parse stores text in a field that holds one value. Its errors never quote the text.
func (s setting) parse(text string, field reflect.Value) error {
	switch target := field.Addr().Interface().(type) {
	case *string:
		*target = text
	case *bool:
		*target = strings.EqualFold(text, "true")
		if !*target && !strings.EqualFold(text, "false") {
			return errors.New("not a boolean; write true or false")
		}
	case *time.Time:
		parsed, err := time.Parse(time.RFC3339, strings.ToUpper(text))
		if err != nil {
			return errors.New("not an RFC 3339 time; write one like 2026-01-31T08:00:00Z, with its zone")
		}
		*target = parsed
	case *time.Duration:
		return s.parseNumber(text, field, "not a duration; write one with its unit, like 10s or 2m", func(text string) (int64, error) {
			d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
			return int64(d), err
		})
	case *int, *int64:
		return s.parseNumber(text, field, "not a whole number of up to 18 digits; write only digits", func(text string) (int64, error) {
			return strconv.ParseInt(text, 10, field.Type().Bits())
		})
	default:
		return fmt.Errorf("sluice cannot read a setting of type %s; report this bug", field.Type())
	}
	return nil
}

func (s setting) parseNumber(text string, field reflect.Value, problem string, parse func(string) (int64, error)) error {
	number, err := parse(text)
	if err != nil {
		return errors.New(problem)
	}
	low, noLow := parse(s.min)
	high, noHigh := parse(s.max)
	if noLow == nil && number < low || noHigh == nil && number > high {
		return fmt.Errorf("out of range; use %s", s.bounds())
	}
	field.SetInt(number)
	return nil
}

func (s setting) bounds() string {
	if s.max == "" {
		return s.min + " or more"
	}
	return s.min + " to " + s.max
}
