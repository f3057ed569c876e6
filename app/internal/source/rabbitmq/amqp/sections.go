package amqp

import (
	"errors"
	"slices"
)

// Sections, in the order of their descriptors, which start at firstDescriptor.
const (
	sectionHeader = iota
	sectionDeliveryAnnotations
	sectionAnnotations
	sectionProperties
	sectionApplication
	sectionData
	sectionSequence
	sectionValue
	sectionFooter
	sectionCount

	firstDescriptor = 0x70
)

var sectionSymbols = [sectionCount]string{
	"amqp:header:list", "amqp:delivery-annotations:map", "amqp:message-annotations:map",
	"amqp:properties:list", "amqp:application-properties:map",
	"amqp:data:binary", "amqp:amqp-sequence:list", "amqp:amqp-value:*", "amqp:footer:map",
}

var (
	errNoSection   = errors.New("bytes that start no message section")
	errSectionType = errors.New("a section holds a value of the wrong type")
	errRepeated    = errors.New("a section is repeated, or kinds of body are mixed")
)

var (
	typeJSON = []byte("application/json")
	typeText = []byte("text/plain; charset=utf-8")
)

// sections is a message cut into its parts, none of them rendered yet.
type sections struct {
	lists     [sectionCount]items // of the sections that are not the body
	firstBody value
	moreBody  []byte // the message after the first body section
	bodyKind  int
	bodyCount int
}

// section splits off the first section.
func (r *reader) section(in []byte) (kind int, content value, rest []byte) {
	kind = -1
	if len(in) > 3 && in[0] == codeDescribed && in[1] == codeSmallUlong {
		kind, rest = int(in[2])-firstDescriptor, in[3:]
	} else if in[0] == codeDescribed {
		var descriptor value
		descriptor, rest = r.next(in[1:])
		if descriptor.is(codeSymbol) {
			kind = slices.IndexFunc(sectionSymbols[:], func(s string) bool { return s == string(descriptor.data) })
		} else if descriptor.code == codeUlong || descriptor.code == codeSmallUlong {
			kind = int(min(descriptor.unsigned(), 0xff)) - firstDescriptor
		}
	}
	if kind < 0 || kind >= sectionCount {
		r.fail(errNoSection)
		return 0, null, nil
	}
	content, rest = r.next(rest)
	return kind, content, rest
}

func fitsSection(kind int, content value) bool {
	switch kind {
	case sectionValue:
		return true
	case sectionData:
		return content.is(codeBinary) || content.code == codeNull
	case sectionHeader, sectionProperties, sectionSequence:
		return content.isList() || content.code == codeNull
	}
	return content.is(codeMap) || content.code == codeNull
}

func (r *reader) split(message []byte, into *sections) {
	var seen [sectionCount]bool
	for len(message) > 0 && r.err == nil {
		kind, content, rest := r.section(message)
		switch isBody := kind >= sectionData && kind <= sectionValue; {
		case !fitsSection(kind, content):
			r.fail(errSectionType)
		case isBody && into.bodyCount == 0:
			into.firstBody, into.moreBody, into.bodyKind, into.bodyCount = content, rest, kind, 1
		case isBody && kind == into.bodyKind && kind != sectionValue:
			into.bodyCount++
		case isBody || seen[kind]:
			r.fail(errRepeated)
		default:
			into.lists[kind], seen[kind] = r.open(content), true
		}
		message = rest
	}
}

// body gives the body's bytes, and the content type of the form that they were given.
func (r *reader) body(s *sections) (body, contentType []byte) {
	switch first := s.firstBody; {
	case s.bodyCount == 0 || r.err != nil:
		return nil, nil
	case s.bodyKind == sectionSequence:
		return r.joinBody(s), typeJSON
	case s.bodyCount > 1:
		return r.joinBody(s), nil
	case first.is(codeBinary) || first.code == codeNull:
		return r.text(first), nil
	case first.isCompound():
		return r.text(first), typeJSON
	default:
		return r.text(first), typeText
	}
}

// joinBody concatenates data sections, or the items of amqp-sequence sections as one JSON array.
func (r *reader) joinBody(s *sections) []byte {
	start := len(r.arena.text)
	if s.bodyKind == sectionSequence {
		r.arena.write("[")
	}
	for kind, content, rest := s.bodyKind, s.firstBody, s.moreBody; ; kind, content, rest = r.section(rest) {
		switch kind {
		case sectionData:
			r.arena.text = append(r.arena.text, content.data...)
		case sectionSequence:
			r.jsonItems(r.open(content), 1)
		}
		if len(rest) == 0 {
			break
		}
	}
	if s.bodyKind == sectionSequence {
		r.close(']')
	}
	return r.arena.textSince(start)
}

// unnestBody undoes what RabbitMQ 3.10 does to an AMQP 1.0 body other than one data section: it
// puts the sections inside a data section and marks the message. A body that is marked but holds
// no sections is left as it is.
func (r *reader) unnestBody(s *sections) {
	if s.lists[sectionApplication].left == 0 || s.bodyKind != sectionData || s.bodyCount != 1 {
		return
	}
	if data := s.firstBody.data; len(data) == 0 || data[0] != codeDescribed ||
		string(r.lookup(s.lists[sectionApplication], "x-basic-type").data) != "amqp-1.0" {
		return
	}
	var trial reader
	var inner sections
	if trial.split(s.firstBody.data, &inner); trial.err == nil && inner.bodyCount > 0 {
		inner.lists = s.lists
		*s = inner
	}
}
