package kafkaconf

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/components/suggest"
)

// reader hands out metadata values and collects mistakes. Asking for a key is what declares it:
// whatever nobody has asked for by the end is unknown.
type reader struct {
	entries  map[string]*entry // by lower-case key
	declared []string
	mistakes []Mistake
}

type entry struct {
	key     string // as the user spelled it
	value   string
	path    string // of the file that holds the value, if any
	unknown bool   // the value is not at hand, so nothing can be said about it
	asked   bool
}

func newReader(values map[string]string, unresolved []string, readFiles bool) *reader {
	r := &reader{entries: map[string]*entry{}}
	keys := slices.AppendSeq(slices.Clone(unresolved), maps.Keys(values))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		e := &entry{key: key, value: values[key], unknown: slices.Contains(unresolved, key)}
		if first := r.entries[strings.ToLower(key)]; first != nil {
			switch {
			case first.key == consumerID: // daprd adds this spelling beside the user's own
			case key == consumerID:
				continue
			default:
				r.mistakes = append(r.mistakes, Mistake{key, "is also given as " + first.key + "; keep one"})
				continue
			}
		}
		r.entries[strings.ToLower(key)] = e
		if err := e.followFileRef(readFiles); err != nil {
			r.fail(key, "%v", err)
		}
	}
	return r
}

func (r *reader) fail(key, format string, args ...any) {
	if e := r.entries[strings.ToLower(key)]; e != nil {
		key = e.key
	}
	r.mistakes = append(r.mistakes, Mistake{key, fmt.Sprintf(format, args...)})
}

// ask declares key and gives its entry, which is empty if the key is absent.
func (r *reader) ask(key string) *entry {
	r.declared = append(r.declared, key)
	e := r.entries[strings.ToLower(key)]
	if e == nil {
		return &entry{}
	}
	e.asked = true
	return e
}

// given reports whether key has a value, known or not. As in Dapr, an empty value counts as none.
func (r *reader) given(key string) bool {
	e := r.entries[strings.ToLower(key)]
	return e != nil && (e.unknown || strings.TrimSpace(e.value) != "")
}

func (r *reader) require(reason string, keys ...string) {
	for _, key := range keys {
		if !r.given(key) {
			r.fail(key, "is missing or empty; %s", reason)
		}
	}
}

// refuse makes a mistake of each of keys that is present.
func (r *reader) refuse(reason string, keys ...string) {
	for _, key := range keys {
		if e := r.entries[strings.ToLower(key)]; e != nil && !e.asked {
			e.asked = true
			r.fail(key, "%s", reason)
		}
	}
}

// unused makes a mistake of each of keys that has a value which the other settings leave without effect.
func (r *reader) unused(reason string, keys ...string) {
	for _, key := range keys {
		if r.given(key) {
			r.fail(key, "has no effect %s", reason)
		}
	}
}

func (r *reader) finish() []Mistake {
	for _, e := range r.entries {
		switch {
		case e.asked:
		case suggest.Meant(e.key, r.declared) != "":
			r.fail(e.key, "unknown key; did you mean %s?", suggest.Nearest(e.key, r.declared))
		default:
			r.fail(e.key, "unknown key; remove it (the nearest is %s)", suggest.Nearest(e.key, r.declared))
		}
	}
	slices.SortStableFunc(r.mistakes, func(a, b Mistake) int { return strings.Compare(a.Key, b.Key) })
	return slices.Compact(r.mistakes) // a key may be read twice
}

func (r *reader) text(key, fallback string) string {
	if e := r.ask(key); !e.unknown && r.given(key) {
		return strings.TrimSpace(e.value)
	}
	return fallback
}

func (r *reader) list(key, fallback string) []string {
	return strings.FieldsFunc(r.text(key, fallback), func(c rune) bool { return strings.ContainsRune(", \t\r\n", c) })
}

// choice gives one of choices, or fallback.
func (r *reader) choice(key, fallback string, choices ...string) string {
	text := r.text(key, "")
	for _, choice := range choices {
		if strings.EqualFold(text, choice) {
			return choice
		}
	}
	if text != "" {
		r.fail(key, "must be one of %s", strings.Join(choices, ", "))
	}
	return fallback
}

// flag takes the spellings that Dapr takes.
func (r *reader) flag(key string, fallback bool) bool {
	switch strings.ToLower(r.text(key, "")) {
	case "":
	case "true", "t", "yes", "y", "on", "1":
		return true
	case "false", "f", "no", "n", "off", "0":
		return false
	default:
		r.fail(key, "must be true or false")
	}
	return fallback
}

func (r *reader) integer(key string, fallback, least, most int) int {
	return ranged(r, key, "a whole number", fallback, least, most, strconv.Atoi)
}

func (r *reader) number(key string, fallback, least, most float32) float32 {
	return ranged(r, key, "a number", fallback, least, most, func(text string) (float32, error) {
		n, err := strconv.ParseFloat(text, 32)
		return float32(n), err
	})
}

// duration counts a bare number in unit, which differs between Dapr's keys.
func (r *reader) duration(key string, unit, fallback, least, most time.Duration) time.Duration {
	return ranged(r, key, "a duration", fallback, least, most, func(text string) (time.Duration, error) {
		if n, err := strconv.ParseInt(text, 10, 32); err == nil {
			return time.Duration(n) * unit, nil
		}
		return time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	})
}

func ranged[T int | float32 | time.Duration](r *reader, key, kind string, fallback, least, most T, parse func(string) (T, error)) T {
	text := r.text(key, "")
	if text == "" {
		return fallback
	}
	if value, err := parse(text); err == nil && value >= least && value <= most {
		return value
	}
	r.fail(key, "must be %s from %v to %v", kind, least, most)
	return fallback
}
