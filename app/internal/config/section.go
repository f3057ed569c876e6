package config

import (
	"fmt"
	"strconv"
	"strings"
)

// origin tells, by path, how the settings of one resource were written. It holds none of their values.
type origin struct {
	file       string
	lines      map[string]int  // the settings that were given
	referenced map[string]bool // given by reference, so never to be quoted
	unknown    map[string]bool // not looked up yet, or already reported
}

// section is what a validate method sees: the part of a resource under path. Keys are relative to it.
type section struct {
	origin
	path     string
	mistakes *Mistakes
}

func (s section) given(key string) bool {
	_, ok := s.lines[join(s.path, key)]
	return ok
}

// known reports whether the setting's field holds its final value.
func (s section) known(key string) bool { return !within(s.unknown, join(s.path, key)) }

// quote gives a setting's value as a message may show it.
func (s section) quote(key, value string) string {
	if within(s.referenced, join(s.path, key)) {
		return "the referenced value"
	}
	return strconv.Quote(value)
}

// fail reports a mistake in a setting's value, unless that is not known.
func (s section) fail(key, format string, args ...any) {
	if s.known(key) {
		s.failAnyway(key, format, args...)
	}
}

// failAnyway reports a mistake that does not depend on the setting's value.
func (s section) failAnyway(key, format string, args ...any) {
	path := join(s.path, key)
	s.mistakes.add(s.file, s.line(path), path, format, args...)
}

// line gives the line of a setting, or else of the nearest one around it.
func (o origin) line(path string) int {
	for path != "" && o.lines[path] == 0 {
		path = parent(path)
	}
	return o.lines[path]
}

// within reports whether path, or a setting around it, is in set.
func within(set map[string]bool, path string) bool {
	for path != "" && !set[path] {
		path = parent(path)
	}
	return set[path]
}

func parent(path string) string { return path[:max(0, strings.LastIndexAny(path, ".["))] }

func index(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }

func join(path, key string) string {
	if path == "" || key == "" {
		return path + key
	}
	return path + "." + key
}
