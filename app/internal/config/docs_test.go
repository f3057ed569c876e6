package config

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the settings tables of docs/configuration.md")

func TestReferenceIsCurrent(t *testing.T) {
	const (
		page  = "../../../docs/configuration.md"
		begin = "<!-- Generated from struct tags: go test ./app/internal/config -update -->\n"
		end   = "\n<!-- End of generated tables -->"
	)
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	before, rest, _ := strings.Cut(string(text), begin)
	_, after, found := strings.Cut(rest, end)
	require.True(t, found, "the page has lost its markers")

	tables := &manual{t: t, titles: map[reflect.Type]string{}}
	tables.section("Top level", "", reflect.TypeFor[pipelineResource]())
	want := before + begin + tables.String() + end + after
	if *update {
		require.NoError(t, os.WriteFile(page, []byte(want), 0o644))
		return
	}
	require.Equal(t, want, string(text), "run: go test ./app/internal/config -update")
}

// manual writes one table for each struct of settings.
type manual struct {
	strings.Builder
	t      *testing.T
	titles map[reflect.Type]string
}

func (r *manual) section(title, path string, t reflect.Type) {
	fmt.Fprintf(r, "\n### %s\n\n| Setting | Value | Default | Meaning |\n|---|---|---|---|\n", title)
	var below []setting
	for _, s := range settingsOf(t) {
		require.NotEmpty(r.t, s.doc, "%s has no doc tag", join(path, s.key))
		if inner := structOf(s.field.Type); inner != nil && r.titles[inner] == "" {
			r.titles[inner] = join(path, s.key)
			below = append(below, s)
		}
		fallback := ""
		if s.required {
			fallback = "required"
		} else if s.fallback != "" {
			fallback = "`" + s.fallback + "`"
		}
		fmt.Fprintf(r, "| `%s` | %s | %s | %s |\n", s.key, r.value(s, s.field.Type), fallback, codeSpans.ReplaceAllString(s.doc, "$1`$2`"))
	}
	for _, s := range below {
		r.section(join(path, s.key), join(path, s.key), structOf(s.field.Type))
	}
}

var codeSpans = regexp.MustCompile(`(^|\s)'([^']+)'`)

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

func (r *manual) value(s setting, t reflect.Type) string {
	var forms []string
	for _, word := range s.words {
		forms = append(forms, "`"+word+"`")
	}
	switch {
	case t.Kind() == reflect.Slice:
		return "list of " + r.value(s, t.Elem())
	case t.Kind() == reflect.Map:
		return "map of " + r.value(s, t.Elem())
	case isSection(t):
		label := "map"
		if s.oneOf {
			label = "map with one key"
		}
		anchor := strings.ToLower(strings.ReplaceAll(r.titles[structOf(t)], ".", ""))
		forms = append(forms, fmt.Sprintf("[%s](#%s)", label, anchor))
	case s.pem:
		return "secret PEM text"
	case len(forms) == 0:
		require.Contains(r.t, valueNames, t, "the decoder cannot read %s", s.key)
		forms = append(forms, valueNames[t])
	}
	if s.min != "" {
		forms = append(forms, s.bounds())
	}
	return strings.Join(forms, ", ")
}

var valueNames = map[reflect.Type]string{
	reflect.TypeFor[string]():        "text",
	reflect.TypeFor[Secret]():        "secret",
	reflect.TypeFor[bool]():          "`true`, `false`",
	reflect.TypeFor[int]():           "number",
	reflect.TypeFor[int64]():         "number",
	reflect.TypeFor[time.Duration](): "duration",
	reflect.TypeFor[time.Time]():     "RFC 3339 time",
}
