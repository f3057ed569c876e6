package cloudevent

import (
	"bytes"
	"mime"
	"strings"
	"unicode/utf8"

	"sluice/app/internal/format/jsontext"
)

type mediaKind int

const (
	mediaNone mediaKind = iota // no content type, or one that no event may carry
	mediaJSON
	// mediaOtherJSON is a type such as application/ld+json. The specification embeds its data, but the
	// Go SDK then refuses the event. Everyone reads base64.
	mediaOtherJSON
	mediaText
	mediaBytes
)

// media is what a content type says about a body.
type media struct {
	kind        mediaKind
	claimsEvent bool   // it means structured mode
	mayBeJSON   bool   // the body is worth inspecting
	text        []byte // the content type, in lower case up to its parameters
	member      []byte // text as a structured event's datacontenttype, with a comma first
}

var (
	unlabelled = &media{mayBeJSON: true}
	plainJSON  = parseMedia("application/json")
	plainText  = parseMedia("text/plain; charset=utf-8")
	// impliedJSON is what a structured event without a content type has.
	impliedJSON = &media{kind: mediaJSON, text: plainJSON.text}
)

func parseMedia(contentType string) *media {
	name, parameters, err := mime.ParseMediaType(contentType)
	if err != nil || !strings.Contains(name, "/") || !isString([]byte(contentType)) {
		return unlabelled
	}
	m := &media{kind: mediaBytes, text: []byte(name), claimsEvent: strings.HasPrefix(name, "application/cloudevents")}
	if i := strings.IndexByte(contentType, ';'); i >= 0 {
		m.text = append(m.text, contentType[i:]...)
	}
	m.member = jsontext.AppendQuoted([]byte(`,"datacontenttype":`), m.text)

	switch charset := strings.ToLower(parameters["charset"]); {
	case name == "application/json", name == "text/json",
		name == "application/cloudevents+json", name == "application/cloudevents-batch+json":
		m.kind = mediaJSON
	case strings.HasSuffix(name, "/json"), strings.HasSuffix(name, "+json"):
		m.kind = mediaOtherJSON
	case charset != "" && charset != "utf-8" && charset != "us-ascii":
	case strings.HasPrefix(name, "text/"), name == "application/xml", strings.HasSuffix(name, "+xml"):
		m.kind = mediaText
	}
	m.mayBeJSON = m.kind == mediaJSON || m.claimsEvent
	return m
}

// The cache's bounds matter for content types that differ in each message, as multipart's do.
const (
	maxCachedMedia     = 64
	maxCachedMediaSize = 256
)

type mediaCache map[string]*media

func (c *mediaCache) lookup(contentType []byte) *media {
	switch string(contentType) {
	case "":
		return unlabelled
	case "application/json":
		return plainJSON
	}
	m := (*c)[string(contentType)]
	if m == nil {
		m = parseMedia(string(contentType))
		if *c == nil || len(*c) == maxCachedMedia {
			*c = mediaCache{}
		}
		if len(contentType) <= maxCachedMediaSize {
			(*c)[string(contentType)] = m
		}
	}
	return m
}

// guessMedia labels a body that is plainly JSON or text, and no other.
func guessMedia(body []byte, facts jsontext.Facts) *media {
	isControl := func(c rune) bool { return c < ' ' && c != '\t' && c != '\n' && c != '\r' || c == 0x7f }
	switch {
	case facts.Valid:
		return plainJSON
	case len(body) > 0 && utf8.Valid(body) && !bytes.ContainsFunc(body, isControl):
		return plainText
	}
	return unlabelled
}

// form is how a structured event holds its data.
type form int

const (
	formAbsent form = iota
	formJSON
	formString
	formBase64
)

// payload is an event's data.
type payload struct {
	bytes []byte
	media *media
	form  form
}

func formOf(body []byte, label *media, facts jsontext.Facts) form {
	switch {
	case body == nil:
		return formAbsent
	case (label.kind == mediaJSON || label.kind == mediaNone) && facts.Valid && !facts.HugeExponent:
		return formJSON
	case label.kind == mediaText && utf8.Valid(body):
		return formString
	}
	return formBase64
}
