package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// table is the rows of each part, as lines of Markdown.
type table map[string][]string

const tableHead = "| Part | Job | sluice | CPU µs | Peak MB | Beside | Its figure | Result | Goal | Met | Rounds |\n|---|---|---|---|---|---|---|---|---|---|---|\n"

// bridgeParts come first, in this order, and the others by name.
var bridgeParts = []string{headlinePart, "latency", "bodies", "streams", "outputs", "links", "stock", "growth", "telemetry"}

func inOrder(parts []string) []string {
	first := slices.DeleteFunc(slices.Clone(bridgeParts), func(part string) bool { return !slices.Contains(parts, part) })
	return append(first, slices.DeleteFunc(slices.Sorted(slices.Values(parts)), func(part string) bool { return slices.Contains(first, part) })...)
}

func (t table) add(part string, rounds int, r row) {
	var micros, megabytes, met string
	if r.micros >= 100 {
		micros = fmt.Sprintf("%.0f", r.micros)
	} else if r.micros > 0 {
		micros = fmt.Sprintf("%.3g", r.micros)
	}
	if r.megabytes > 0 {
		megabytes = fmt.Sprint(r.megabytes)
	}
	if r.goal != "" {
		met = map[bool]string{true: "yes", false: "**no**"}[r.met]
	}
	t[part] = append(t[part], "| "+strings.Join([]string{part, r.job, r.ours, micros, megabytes, r.beside, r.theirs, r.result, r.goal, met, fmt.Sprint(rounds)}, " | ")+" |\n")
}

func (t table) String() string {
	text := fmt.Sprintf("Hardware, shared with the brokers: %s.\n\n%s", hardware(), tableHead)
	for _, part := range inOrder(slices.Collect(maps.Keys(t))) {
		text += strings.Join(t[part], "")
	}
	return text
}

// section matches what the benchmark writes in its page, between two comments.
func section(name string) *regexp.Regexp {
	return regexp.MustCompile(`(?s)(<!-- ` + name + ` -->\n)(.*?)(<!-- end -->)`)
}

func replaceSection(page, name, text string) string {
	return section(name).ReplaceAllString(page, "${1}"+strings.ReplaceAll(text, "$", "$$")+"${3}")
}

// merged gives the page with these parts' rows in place of their old ones.
func (t table) merged(page string) string {
	all := maps.Clone(t)
	for line := range strings.Lines(section("table").FindString(page)) {
		part, _, _ := strings.Cut(strings.TrimPrefix(line, "| "), " |")
		if jobs[part] != nil && t[part] == nil {
			all[part] = append(all[part], line)
		}
	}
	return replaceSection(page, "table", all.String())
}

// save updates the benchmark's page in a folder and, after a headline, the chart and the sizing table.
func (t table) save(folder string, headline map[string][]throughput) error {
	path := filepath.Join(folder, "benchmark.md")
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	page := t.merged(string(old))
	if headline != nil {
		page = replaceSection(page, "sizing", sizing(headline))
		if err := os.WriteFile(filepath.Join(folder, "benchmark.svg"), []byte(chart(headline)), 0o644); err != nil {
			return err
		}
	}
	return os.WriteFile(path, []byte(page), 0o644)
}
