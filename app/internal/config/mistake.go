package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"sluice/components/suggest"
)

// Mistake is one thing wrong in a resources folder.
type Mistake struct {
	File    string
	Line    int    // 0 if it concerns a whole file or folder
	Setting string // such as spec.sink.pubsub.topic; may be empty
	Problem string // what is wrong; the remedy
	cause   error
}

func (m Mistake) Error() string {
	place := m.File
	if m.Line > 0 {
		place += ":" + strconv.Itoa(m.Line)
	}
	parts := slices.DeleteFunc([]string{place, m.Setting, m.Problem}, func(s string) bool { return s == "" })
	return strings.ReplaceAll(strings.Join(parts, ": "), "\n", `\n`)
}

// Unwrap gives the error of a failed lookup, so that a caller can tell an outage from a typo.
func (m Mistake) Unwrap() error { return m.cause }

// Mistakes prints one Mistake a line, in the order of the files.
type Mistakes []Mistake

func (ms Mistakes) Error() string {
	lines := make([]string, len(ms))
	for i, m := range ms {
		lines[i] = m.Error()
	}
	return strings.Join(lines, "\n")
}

// Unwrap gives each Mistake.
func (ms Mistakes) Unwrap() []error {
	errs := make([]error, len(ms))
	for i, m := range ms {
		errs[i] = m
	}
	return errs
}

func (ms *Mistakes) add(file string, line int, setting, format string, args ...any) {
	*ms = append(*ms, Mistake{File: file, Line: line, Setting: setting, Problem: fmt.Sprintf(format, args...)})
}

// err sorts the mistakes, and is nil if there are none.
func (ms Mistakes) err() error {
	if len(ms) == 0 {
		return nil
	}
	order := func(a, b Mistake) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Setting, b.Setting), cmp.Compare(a.Problem, b.Problem))
	}
	slices.SortFunc(ms, order)
	return slices.CompactFunc(ms, func(a, b Mistake) bool { return order(a, b) == 0 })
}

// choose is the remedy for a name that is not among the valid ones.
func choose(typed string, valid []string) string {
	// Two edits turn a short word into another, as "skip" into "stop".
	if name := suggest.Meant(typed, valid); name != "" && (len(name) > 4 || levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(name)) < 2 || len(valid) > 4) {
		return "did you mean " + name + "?"
	}
	if len(valid) == 1 {
		return "use " + valid[0]
	}
	return fmt.Sprintf("use one of %s (the nearest is %s)", strings.Join(valid, ", "), suggest.Nearest(typed, valid))
}

func (m Mistake) because(err error) Mistake {
	m.Problem, m.cause = err.Error(), err
	return m
}

// printable escapes what would hide in a message, such as a no-break space.
func printable(key string) string {
	quoted := strconv.Quote(key)
	return quoted[1 : len(quoted)-1]
}
