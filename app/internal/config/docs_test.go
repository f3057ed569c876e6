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

var update = flag.Bool("update", false, "rewrite docs/reference.md and docs/pipeline.schema.json")

const referenceHead = `<!-- Generated from struct tags: make generate -->

# Pipeline reference

Every setting of a Pipeline. [configuration.md](configuration.md) covers the folder, references and guarantees, and
[pipeline.schema.json](pipeline.schema.json) gives these settings to an editor.
`

func TestGeneratedFilesAreCurrent(t *testing.T) {
	tables := &manual{t: t, titles: map[reflect.Type]string{}}
	tables.section("Top level", "", reflect.TypeFor[pipelineResource]())
	// Those sections are on the other page.
	page := strings.NewReplacer("(#references)", "(configuration.md#references)", "(#guarantee)", "(configuration.md#guarantee)").Replace(tables.String())
	schema, err := JSONSchema()
	require.NoError(t, err)
	for name, want := range map[string]string{"reference.md": referenceHead + page, "pipeline.schema.json": string(schema)} {
		path := "../../../docs/" + name
		if *update {
			require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
		}
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		require.True(t, want == string(text), "docs/%s is stale; run: make generate", name)
	}
}

// manual writes one table for each struct of settings.
type manual struct {
	strings.Builder
	t      *testing.T
	titles map[reflect.Type]string
}

func (r *manual) section(title, path string, t reflect.Type) {
	fmt.Fprintf(r, "\n## %s\n\n| Setting | Value | Default | Meaning |\n|---|---|---|---|\n", title)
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
		meaning := strings.ReplaceAll(codeSpans.ReplaceAllString(s.doc, "$1`$2`"), "|", `\|`)
		fmt.Fprintf(r, "| `%s` | %s | %s | %s |\n", s.key, r.value(s, s.field.Type), fallback, meaning)
	}
	for _, s := range below {
		r.section(join(path, s.key), join(path, s.key), structOf(s.field.Type))
	}
}

var codeSpans = regexp.MustCompile(`(^|[\s(])'([^']+)'`)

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
