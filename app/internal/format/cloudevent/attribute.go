package cloudevent

import (
	"bytes"
	"net/url"
	"slices"
	"unicode"
	"unicode/utf8"
)

var namePartitionKey = []byte("partitionkey")

// attribute is a name and its value in the canonical string form.
type attribute struct {
	name, value []byte
	unquoted    bool // a JSON boolean or integer
}

func (e *Encoder) addAttribute(name, value []byte) {
	e.attributes = append(e.attributes, attribute{})
	added := &e.attributes[len(e.attributes)-1] // filled in place: copying a fresh struct stalls the processor
	added.name, added.value = name, value
}

func (e *Encoder) hasAttribute(name []byte) bool {
	return slices.ContainsFunc(e.attributes, func(a attribute) bool { return bytes.Equal(a.name, name) })
}

func isNameByte(c byte) bool { return c-'a' < 26 || c-'0' < 10 }

func isAttributeName(name []byte) bool {
	for _, c := range name {
		if !isNameByte(c) {
			return false
		}
	}
	return len(name) > 0 && string(name) != "data"
}

// isString reports whether text is a CloudEvents String: UTF-8 without controls and noncharacters.
func isString(text []byte) bool {
	for i := 0; i < len(text); {
		if text[i]-' ' < 0x7f-' ' {
			i++
			continue
		}
		char, size := utf8.DecodeRune(text[i:])
		if size == 1 || unicode.IsControl(char) || unicode.Is(unicode.Noncharacter_Code_Point, char) {
			return false
		}
		i += size
	}
	return true
}

// isName reports whether text may be an id, type or subject.
func isName(text []byte) bool { return isString(text) && len(bytes.TrimSpace(text)) > 0 }

func isSource(text []byte) bool {
	uri, err := url.Parse(string(text))
	return err == nil && isName(text) && isName([]byte(uri.String()))
}

func isAbsoluteURI(text []byte) bool {
	uri, err := url.Parse(string(text))
	return err == nil && uri.IsAbs()
}

// IsString reports whether text may be the value of an extension.
func IsString(text []byte) bool { return isString(text) }
