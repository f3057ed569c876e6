package cloudevent

import (
	"bytes"
	"encoding/base64"

	"sluice/app/internal/format/jsontext"
	"sluice/app/internal/record"
)

const (
	attributePrefix = "ce_"
	// renamePrefix goes before a header that a consumer would take for one of the binding's.
	renamePrefix = "original_"
)

var (
	headerContentType         = []byte("content-type")
	headerOriginalContentType = []byte(renamePrefix + "content-type")
	headerSpecVersion         = []byte("ce_specversion")
	headerID                  = []byte("ce_id")
	headerSource              = []byte("ce_source")
	headerType                = []byte("ce_type")
	headerTime                = []byte("ce_time")
	headerSequence            = []byte("ce_sequence")

	specVersion    = []byte("1.0")
	structuredType = []byte(ContentType)
)

// finishStructured adds the gathered attributes and the data to an open JSON object.
func (e *Encoder) finishStructured(out []byte, data payload) []byte {
	for i := range e.attributes {
		a := &e.attributes[i]
		out = append(append(append(out, ',', '"'), a.name...), '"', ':')
		if a.unquoted {
			out = append(out, a.value...)
		} else {
			out = jsontext.AppendQuoted(out, a.value)
		}
	}
	out = append(out, data.media.member...)
	switch data.form {
	case formJSON:
		out = append(append(out, `,"data":`...), data.bytes...)
	case formString:
		out = jsontext.AppendQuoted(append(out, `,"data":`...), data.bytes)
	case formBase64:
		out = append(base64.StdEncoding.AppendEncode(append(out, `,"data_base64":"`...), data.bytes), '"')
	}
	out = append(out, '}')
	e.value = out
	e.addHeader(headerContentType, structuredType)
	return out
}

// finishBinary adds the gathered attributes as headers.
func (e *Encoder) finishBinary(data payload) []byte {
	for _, a := range e.attributes {
		e.addHeader(e.join(attributePrefix, a.name), a.value)
	}
	if data.media.kind != mediaNone {
		e.addHeader(headerContentType, data.media.text)
	}
	if data.bytes == nil {
		return []byte{} // a null value would delete the key from a compacted topic
	}
	return data.bytes
}

// needsRenaming also holds for what a renamed header looks like, so that no two names become one.
func needsRenaming(name []byte) bool {
	for len(name) > len(renamePrefix) && string(name[:len(renamePrefix)]) == renamePrefix {
		name = name[len(renamePrefix):]
	}
	return len(name) >= len(attributePrefix) && name[0]|0x20 == 'c' &&
		(name[1]|0x20 == 'e' && name[2] == '_' || bytes.EqualFold(name, headerContentType))
}

// setAside keeps, as renamed headers, attributes that are not those of the event being written.
func (e *Encoder) setAside(attributes []record.Header) {
	for _, a := range attributes {
		e.addHeader(e.join(renamePrefix+attributePrefix, a.Key), a.Value)
	}
}

func (e *Encoder) addHeader(key, value []byte) {
	e.headers = append(e.headers, record.Header{Key: key, Value: value})
}

// keep takes the result of appending to e.scratch, and gives what was added. Earlier results
// stay valid, because growing leaves the old memory to them.
func (e *Encoder) keep(grown []byte) []byte {
	added := grown[len(e.scratch):len(grown):len(grown)]
	e.scratch = grown
	return added
}

func (e *Encoder) join(prefix string, name []byte) []byte {
	return e.keep(append(append(e.scratch, prefix...), name...))
}
