// Package syntax reads the small languages in the settings of transforms, as Kafka Connect and
// Java define them: field paths, regular expressions with their replacements, and time formats.
package syntax

import (
	"errors"
	"regexp"
	"strings"
)

// ParsePath splits names at dots. A name in backticks may hold dots; in it, a backtick before a dot
// is written with a backslash.
func ParsePath(text string) (names []string, err error) {
	for more := true; more; {
		var name string
		if strings.HasPrefix(text, "`") {
			if name, text, more, err = cutQuoted(text[1:]); err != nil {
				return nil, err
			}
		} else {
			name, text, more = strings.Cut(text, ".")
		}
		names = append(names, name)
	}
	return names, nil
}

func cutQuoted(text string) (name, rest string, more bool, err error) {
	for {
		piece, rest, more := strings.Cut(text, "`.")
		if !more {
			if !strings.HasSuffix(text, "`") || strings.HasSuffix(text, "\\`") {
				return "", "", false, errors.New("a backtick is not closed; end the name with one, as in a.`b.c`")
			}
			return name + text[:len(text)-1], "", false, nil
		}
		unescaped, escaped := strings.CutSuffix(piece, `\`)
		if !escaped {
			return name + piece, rest, true, nil
		}
		name, text = name+unescaped+"`.", rest
	}
}

var templatePiece = regexp.MustCompile(`\$(source|time)?|[^$]+`)

// ParseTemplate splits a name into "$source", "$time" and the text around them.
func ParseTemplate(text string) ([]string, error) {
	pieces := templatePiece.FindAllString(text, -1)
	for i, piece := range pieces {
		if piece == "$" || piece == "$time" && i+1 < len(pieces) && strings.HasPrefix(pieces[i+1], "stamp") {
			return nil, errors.New("holds an unknown '$' word; write $source or $time")
		}
	}
	return pieces, nil
}
