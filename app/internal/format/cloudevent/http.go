package cloudevent

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"sluice/app/internal/record"
)

// httpPrefix is in the letter case that net/http gives it.
const httpPrefix = "Ce-"

// ToHTTP turns the headers that an Encoder gives in binary mode into those of the HTTP binding.
func ToHTTP(headers []record.Header) http.Header {
	converted := make(http.Header, len(headers))
	for _, header := range headers {
		if name, isAttribute := bytes.CutPrefix(header.Key, []byte(attributePrefix)); isAttribute {
			converted.Set(httpPrefix+string(name), encodeValue(header.Value))
		} else if bytes.Equal(header.Key, headerContentType) {
			converted.Set("Content-Type", string(header.Value))
		}
	}
	return converted
}

func encodeValue(value []byte) string {
	encoded := make([]byte, 0, 64)
	for _, c := range value {
		if c <= ' ' || c > '~' || c == '"' || c == '%' {
			encoded = fmt.Appendf(encoded, "%%%02X", c)
		} else {
			encoded = append(encoded, c)
		}
	}
	return string(encoded)
}

// FromHTTP reads a message in the binary mode of the HTTP binding, without checking it.
func FromHTTP(header http.Header, body []byte) (event record.Record) {
	text := make([]byte, 0, 192)
	keep := func(s string) []byte {
		text = append(text, s...)
		return text[len(text)-len(s) : len(text) : len(text)]
	}
	event.Attributes = make([]record.Header, 0, min(len(header), 6))
	for name, values := range header {
		name, isAttribute := strings.CutPrefix(name, httpPrefix)
		if !isAttribute {
			continue
		}
		key := keep(name)
		for i, c := range key {
			if c-'A' < 26 {
				key[i] += 'a' - 'A'
			}
		}
		for _, value := range values {
			event.Attributes = append(event.Attributes, record.Header{Key: key, Value: keep(decodeValue(value))})
		}
	}
	slices.SortFunc(event.Attributes, func(a, b record.Header) int { return bytes.Compare(a.Key, b.Key) })
	if contentType := header.Get("Content-Type"); contentType != "" {
		event.ContentType = keep(contentType)
	}
	if len(body) > 0 {
		event.Value = body
	}
	return event
}

// decodeValue unquotes a header and percent-decodes it once. The Go SDK, and so Knative, encodes
// nothing, so a value that cannot be the result of encoding stays as it is.
func decodeValue(value string) string {
	value = unquote(value)
	if decoded, err := url.PathUnescape(value); err == nil && utf8.ValidString(decoded) {
		return decoded
	}
	return value
}

// unquote reads a quoted-string of RFC 9110.
func unquote(value string) string {
	if !strings.HasPrefix(value, `"`) {
		return value
	}
	var content []byte
	for i := 1; i < len(value); i++ {
		switch last := i == len(value)-1; {
		case value[i] == '"' && last:
			return string(content)
		case value[i] == '"':
			return value
		case value[i] == '\\' && !last:
			i++
		}
		content = append(content, value[i])
	}
	return value
}
