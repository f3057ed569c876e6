package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := source("password: |", "  é", "  b", "vhost: v")
	for name, text := range map[string]string{
		"clean":           clean,
		"BOM":             "\ufeff" + clean,
		"CRLF":            strings.ReplaceAll("---\n"+clean+"---\n", "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":          utf16(strings.ReplaceAll(clean, "\n", "\r\n")),
		"no last newline": strings.TrimSpace(clean),
		"empty documents": "---\n---\n# nothing\n--- # orders\n" + clean + "...\n---\n\n---",
		"directive":       "%YAML 1.2\n---\n" + clean,
		"other kinds":     "kind: Subscription\n---\nkind: Resiliency\n---\nkind: Configuration\n---\nkind: HTTPEndpoint\n---\n" + clean,
		"merge keys":      source("vhost: v", `<<: [{password: "é\nb\n", vhost: x}, {password: y}]`),
		"anchors":         source("consumerName: &v v", `password: "é\nb\n"`, "vhost: *v"),
	} {
		t.Run(name, func(t *testing.T) {
			r := resolve(t, files{"p.YML": text, "._p.yaml": "\x00", "notes.txt": "[", "sub.yaml/p.yaml": "["}, nil).Source.RabbitMQ
			require.Equal(t, "é\nb\n", reveal(t, r.Password))
			require.Equal(t, "v", r.VHost)
		})
	}
}

func TestPasswordsKeepTheirText(t *testing.T) {
	for _, password := range []string{"0123", "1e3", "1.10", "0x1F", "1_000", "+1", "True", "no", ".inf", "12:30", "2026-01-31", "a#b", "a\tb", "a  b", "123456789012345678901234"} {
		require.Equal(t, password, reveal(t, resolve(t, files{"p.yaml": source("password: " + password)}, nil).Source.RabbitMQ.Password))
	}
}

func TestSyntaxErrorsQuoteNothing(t *testing.T) {
	for _, password := range []string{"*hunter2", "!hunter2", "&hunter2", "&hunter2\n      vhost: a", "|hunter2", ">hunter2", "@hunter2", `"\hunter2"`, "'hunter2", "[hunter2", "hunter2: a", "%hunter2", "hunter2\xe9"} {
		t.Run(password, func(t *testing.T) {
			requireMistakes(t, files{"p.yaml": source("password: " + password)}, "p.yaml:11: ")
		})
	}
}

func TestABlockKeepsItsLastSpace(t *testing.T) {
	p := resolve(t, files{"p.yaml": source("password: |-\n        hunter2 ")}, nil)
	require.Equal(t, "hunter2 ", reveal(t, p.Source.RabbitMQ.Password))
}

func TestNoBreakSpaceIsNamed(t *testing.T) {
	got := mistakesIn(t, files{"p.yaml": edit("kind: ", "kind:\u00a0")}, nil)
	require.Contains(t, got[0], "no-break space on line 2")
}

func TestLinesSurviveValuesOfSeveralLines(t *testing.T) {
	for _, value := range []string{"|\n        a\n        b", ">-\n        a\n", "'a\n\n        b'", "\"a\\\n        b\n        c\\n\"", "a\n        b\n        c", "a # b\n\n      # c"} {
		t.Run(value, func(t *testing.T) {
			requireMistakes(t, files{"p.yaml": "\n---\n" + source("password: "+value, "hots: a")}, "p.yaml:16: spec.source.rabbitmq.hots")
		})
	}
}

func TestFolders(t *testing.T) {
	requireMistakes(t, files{}, "DIR: there is no Pipeline")
	requireMistakes(t, files{"sub/p.yaml": orders}, "DIR: there is no Pipeline")
	_, err := Load([]string{folder(t, files{"c.yaml": kafkaComponents})}, "sluice")
	require.NoError(t, err, "pipelines may come over REST")

	components, pipelines := folder(t, files{"c.yaml": kafkaComponents}), folder(t, files{"p.yaml": orders})
	r, err := Load([]string{pipelines, components}, "sluice")
	require.NoError(t, err)
	require.Equal(t, []Outline{{"orders", "exactly-once"}}, r.Outlines)

	require.NoError(t, os.Symlink("gone", filepath.Join(pipelines, "link.yaml")))
	_, err = Load([]string{pipelines, filepath.Join(components, "absent")}, "sluice")
	require.ErrorContains(t, err, "absent: cannot read the folder: no such file")
	require.ErrorContains(t, err, "link.yaml: cannot read the file: no such file")
}

func TestLimits(t *testing.T) {
	var bomb, chain, indented strings.Builder
	for i := range 40 {
		fmt.Fprintf(&bomb, "a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
		fmt.Fprintf(&chain, "a%d: &a%[1]d [*a%d]\n", i+1, i)
		indented.WriteString(strings.Repeat(" ", i) + "a:\n")
	}
	for _, c := range [][2]string{
		{strings.Repeat("# a\n---\n", maxFileSize/8+1), "larger than 1 MiB"},
		{"\n---\n#" + strings.Repeat("a", maxDocumentSize), "larger than 60 KiB"},
		{utf16(strings.Repeat("# a\n---\n", maxDocumentSize/16)), "larger than 60 KiB"},
		{strings.Repeat("[", 60_000), "nested more than 32"},
		{strings.Repeat("- ", 30_000), "nested more than 32"},
		{indented.String(), "nested more than 32"},
		{"a0: &a0 x\n" + chain.String(), "nested more than 32"},
		{"a0: &a0 x\n" + bomb.String(), "aliases expand the document beyond 256 KiB"},
		{"a: &a [*a]", "inside its own anchor"},
		{strings.Repeat("k", maxKeySize+1) + ": a", "longer than 512"},
	} {
		got := mistakesIn(t, files{"p.yaml": c[0]}, nil)
		require.Len(t, got, 1)
		require.Contains(t, got[0], c[1])
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(kafkaComponents + "scopes: [sluice]\n---\n" + orders)
	f.Add(source("tls: &t {keyStore: {path: a.p12}, caCert: {envRef: A}}", "<<: {start: {offset: 1}}", "password: !!str |\n        a", "? key\n      : *t"))
	f.Add(component("a", "state.redis", "{name: a, value: [1, {b: c}]}", "{name: b, secretKeyRef: {name: c}}") + "---\n" + orders + "  deadLetter: {topic: $source}")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		write(t, filepath.Join(dir, "p.yaml"), text)
		r, err := Load([]string{dir}, "sluice")
		if err != nil {
			var mistakes Mistakes
			require.ErrorAs(t, err, &mistakes)
			for _, m := range mistakes {
				require.True(t, strings.HasPrefix(m.File, dir), m)
				require.NotContains(t, m.Error(), "\n")
			}
			return
		}
		if strings.Contains(text, "Ref") {
			return // a lookup would read this machine's files and environment
		}
		pipelines, err := r.Pipelines(t.Context(), nil)
		require.NoError(t, err)
		for _, p := range pipelines {
			require.NotEmpty(t, p.Source.RabbitMQ.Addresses)
			require.NotEmpty(t, p.Sink.PubSub.Topic)
		}
	})
}
