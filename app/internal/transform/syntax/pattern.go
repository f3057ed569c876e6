package syntax

import (
	"errors"
	"fmt"
	"regexp"
	resyntax "regexp/syntax"
	"strconv"
	"strings"
)

// Pattern is a regular expression for whole names, with what replaces them.
type Pattern struct {
	first, whole *regexp.Regexp
	// template is the replacement in the form of package regexp.
	template string
}

// ParsePattern reads a regular expression that only has to match.
func ParsePattern(text string) (*Pattern, error) {
	if strings.Contains(text, "&&") {
		return nil, errors.New("'&&' in a character class is not supported; list the characters")
	}
	tree, err := resyntax.Parse(text, resyntax.Perl)
	if mistake := (*resyntax.Error)(nil); errors.As(err, &mistake) {
		return nil, fmt.Errorf("not a regular expression in RE2's syntax (%s); it has no lookaround or backreferences, so exclude names with 'unless'", mistake.Code)
	}
	p := &Pattern{}
	if p.first, err = regexp.Compile(text); err == nil {
		// The parsed form, because the text may end inside a \Q.
		p.whole, err = regexp.Compile(`\A(?:` + tree.String() + `)\z`)
	}
	return p, err
}

var replacementPiece = regexp.MustCompile(`(?s)\\.?|\$(?:\d+|\{\w+\})?|[^\\$]+`)

// ParseRewrite reads a regular expression and a replacement for Java's Matcher.replaceFirst.
func ParseRewrite(pattern, replacement string) (*Pattern, error) {
	p, err := ParsePattern(pattern)
	if err != nil {
		return nil, err
	}
	for _, piece := range replacementPiece.FindAllString(replacement, -1) {
		switch {
		case piece == `\`, piece == "$":
			return nil, errors.New(`the replacement holds a lone '$' or '\'; write a group as $1 or ${name}`)
		case piece[0] == '\\':
			piece = strings.ReplaceAll(piece[1:], "$", "$$")
		case piece[0] == '$':
			if piece, err = p.group(piece[1:]); err != nil {
				return nil, err
			}
		}
		p.template += piece
	}
	return p, nil
}

// group translates a reference. Of its digits, only as many count as still name a group.
func (p *Pattern) group(reference string) (string, error) {
	if name, named := strings.CutPrefix(reference, "{"); named {
		if index := p.first.SubexpIndex(name[:len(name)-1]); index >= 0 {
			return fmt.Sprintf("${%d}", index), nil
		}
	} else {
		for end := min(len(reference), 9); end > 0; end-- {
			if index, _ := strconv.Atoi(reference[:end]); index <= p.first.NumSubexp() {
				return fmt.Sprintf("${%d}%s", index, reference[end:]), nil
			}
		}
	}
	return "", errors.New("the replacement names a group that the pattern lacks; put that part of the pattern in parentheses")
}

// Rewrite gives nil unless all of name matches. It then replaces the first match, which, as in Java, may be shorter.
func (p *Pattern) Rewrite(name string) []byte {
	if !p.whole.MatchString(name) {
		return nil
	}
	match := p.first.FindStringSubmatchIndex(name)
	result := p.first.ExpandString(append([]byte{}, name[:match[0]]...), p.template, name, match)
	return append(result, name[match[1]:]...)
}
