// Package connect translates Kafka Connect's connector configs into Pipelines.
package connect

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Config is a connector's or a worker's flat settings.
type Config map[string]string

// Key defines one setting, as Connect's ConfigDef does.
type Key struct {
	Name string
	// Type is STRING, PASSWORD, CLASS, LIST, BOOLEAN, SHORT, INT or LONG.
	Type     string
	Default  *string
	Required bool
	// Words are the only values that it takes, in any letter case.
	Words []string
	Group string
	Doc   string

	least, most int64 // of a number; both zero for any
}

func newKey(name, kind, doc string) Key { return Key{Name: name, Type: kind, Doc: doc} }
func text(name, doc string) Key         { return newKey(name, "STRING", doc) }
func password(name, doc string) Key     { return newKey(name, "PASSWORD", doc) }
func class(name, doc string) Key        { return newKey(name, "CLASS", doc) }
func list(name, doc string) Key         { return newKey(name, "LIST", doc) }

func flag(name string, fallback bool, doc string) Key {
	return newKey(name, "BOOLEAN", doc).or(strconv.FormatBool(fallback))
}

// word's default is the first of its words.
func word(name, words, doc string) Key {
	k := text(name, doc)
	k.Words = strings.Split(words, ",")
	return k.or(k.Words[0])
}

func number(name string, fallback, least, most int64, doc string) Key {
	k := newKey(name, "INT", doc).or(strconv.FormatInt(fallback, 10))
	if k.least, k.most = least, most; most > maxInt {
		k.Type = "LONG"
	}
	return k
}

const (
	maxInt  = 1<<31 - 1
	maxLong = 1<<63 - 1
)

func (k Key) or(fallback string) Key {
	k.Default = &fallback
	return k
}

func (k Key) required() Key {
	k.Required, k.Default = true, nil
	return k
}

// parse gives a value in its one spelling.
func (k Key) parse(value string) (string, error) {
	trimmed, words := strings.TrimSpace(value), k.Words
	if k.Type == "BOOLEAN" {
		words = []string{"true", "false"}
	}
	switch at := slices.IndexFunc(words, func(w string) bool { return strings.EqualFold(w, trimmed) }); {
	case at >= 0:
		return words[at], nil
	case len(words) > 0:
		return "", fmt.Errorf("use one of %s", strings.Join(words, ", "))
	case k.Required && trimmed == "" && k.Type != "PASSWORD":
		return "", errors.New("it may not be empty")
	case k.least != k.most:
		n, err := strconv.ParseInt(trimmed, 10, 64)
		if err != nil || n < k.least || n > k.most {
			return "", fmt.Errorf("use a whole number from %d to %d", k.least, k.most)
		}
		return strconv.FormatInt(n, 10), nil
	}
	return trimmed, nil
}

// splitList trims the items of a LIST, and drops blank ones.
func splitList(value string) (items []string) {
	for item := range strings.SplitSeq(value, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
