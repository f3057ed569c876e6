package connect

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Report is a config as it was read: each key that it could have, and what is wrong.
type Report struct {
	Keys []Key
	// Values are those in force, defaults included, with references as they were written.
	Values map[string]string
	// Errors are by key, which need not be among Keys.
	Errors map[string][]string
}

// InvalidError lists all that is wrong with a config.
type InvalidError struct{ Problems []string }

func (e *InvalidError) Error() string {
	return fmt.Sprintf("Connector configuration is invalid and contains the following %d error(s):\n%s", len(e.Problems), strings.Join(e.Problems, "\n"))
}

// Err is nil or an InvalidError.
func (r *Report) Err() error {
	if len(r.Errors) == 0 {
		return nil
	}
	var invalid InvalidError
	for _, key := range slices.Sorted(maps.Keys(r.Errors)) {
		invalid.Problems = append(invalid.Problems, r.Errors[key]...)
	}
	return &invalid
}

// Refuse adds a problem, and gives Err.
func (r *Report) Refuse(key, problem string) error {
	r.fail(key, "%s", problem)
	return r.Err()
}

// fail never quotes a value, which may be a secret or come from one.
func (r *Report) fail(key, format string, args ...any) {
	r.Errors[key] = append(r.Errors[key], fmt.Sprintf("Invalid value for configuration %s: %s", key, fmt.Sprintf(format, args...)))
}

// values are the settings under one prefix, such as a transform's.
type values struct {
	*Report
	prefix string
	// config has its references resolved.
	config Config
	parsed map[string]string
}

// read defines keys under the prefix, and checks their values.
func (v values) read(group string, keys []Key) values {
	for _, k := range keys {
		k.Name, k.Group = v.prefix+k.Name, group
		v.Keys = append(v.Keys, k)
		value, given := v.config[k.Name]
		switch {
		case !given && k.Required:
			v.Errors[k.Name] = append(v.Errors[k.Name], fmt.Sprintf("Missing required configuration %q which has no default value.", k.Name))
		case !given && k.Default != nil:
			v.parsed[k.Name], v.Values[k.Name] = *k.Default, *k.Default
		case given && len(v.Errors[k.Name]) == 0:
			var err error
			if v.parsed[k.Name], err = k.parse(value); err != nil {
				v.Report.fail(k.Name, "%v", err)
			}
		}
	}
	return v
}

func (v values) under(prefix string) values {
	v.prefix += prefix
	return v
}

func (v values) key(name string) string    { return v.prefix + name }
func (v values) text(name string) string   { return v.parsed[v.key(name)] }
func (v values) is(name string) bool       { return v.text(name) == "true" }
func (v values) list(name string) []string { return splitList(v.text(name)) }

func (v values) given(name string) bool {
	_, given := v.config[v.key(name)]
	return given
}

func (v values) fail(name, format string, args ...any) { v.Report.fail(v.key(name), format, args...) }
