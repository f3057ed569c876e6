package cloudevent

import (
	"bytes"
	"encoding/base64"
	"strconv"
	"time"

	"sluice/app/internal/format/jsontext"
	"sluice/app/internal/record"
)

// MaxAttributes is the most attributes that an existing event may have. It bounds the search for repeats.
const MaxAttributes = 256

// passOn writes the event that readBinary or readStructured has read.
func (e *Encoder) passOn(data payload) []byte {
	// In binary mode, an event whose data is an event would be taken for the inner one.
	if e.options.Mode == Binary && !data.media.claimsEvent {
		e.addHeader(headerSpecVersion, specVersion)
		return e.finishBinary(data)
	}
	return e.finishStructured(append(e.value[:0], `{"specversion":"1.0"`...), data)
}

// readBinary gathers the attributes of a binary-mode event, if it is valid.
func (e *Encoder) readBinary(r *record.Record, label *media, facts jsontext.Facts) (_ payload, ok bool) {
	for i, a := range r.Attributes {
		if !e.admit(attribute{name: a.Key, value: a.Value, unquoted: i < int(r.BareAttributes)}) {
			return payload{}, false
		}
	}
	contentType, ok := e.checkCore()
	switch {
	case !ok, label.kind == mediaNone && len(r.ContentType) > 0:
		return payload{}, false
	case label.kind == mediaNone:
		if label = e.media.lookup(contentType); label.kind == mediaNone && len(contentType) > 0 {
			return payload{}, false
		}
	case len(contentType) > 0 && !bytes.Equal(contentType, r.ContentType):
		e.addHeader(e.join(renamePrefix+attributePrefix, []byte("datacontenttype")), contentType)
	}
	return payload{r.Value, label, formOf(r.Value, label, facts)}, true
}

// readStructured gathers the attributes of the event in a valid JSON object, if it is a valid event.
// The event is then written anew, since the Go SDK misreads some orders of members and some nulls.
func (e *Encoder) readStructured(object []byte) (_ payload, ok bool) {
	var data, encoded []byte
	for quotedName, value := range jsontext.Members(object) {
		name, ok := e.unquote(quotedName)
		switch {
		case !ok:
		case string(name) == "data":
			data, ok = value, data == nil
		case value[0] == 'n': // null is unset
		case string(name) == "data_base64":
			encoded, ok = value, encoded == nil
		case value[0] == '"':
			value, ok = e.unquote(value)
			ok = ok && e.admit(attribute{name: name, value: value})
		default:
			ok = isBooleanOrInteger(value) && e.admit(attribute{name: name, value: value, unquoted: true})
		}
		if !ok {
			return payload{}, false
		}
	}
	contentType, ok := e.checkCore()
	label := e.media.lookup(contentType)
	if !ok || label.kind == mediaNone && len(contentType) > 0 {
		return payload{}, false
	}
	return e.readData(data, encoded, label)
}

// readData takes the values of the members data and data_base64, each nil if absent.
func (e *Encoder) readData(data, encoded []byte, label *media) (_ payload, ok bool) {
	isNull := string(data) == "null"
	switch {
	case encoded != nil:
		if encoded, ok = e.unquote(encoded); !ok || data != nil && !isNull {
			return payload{}, false
		}
		decoded, err := base64.StdEncoding.AppendDecode(e.scratch, encoded)
		return payload{e.keep(decoded), label, formBase64}, err == nil
	case data == nil, isNull && (label.kind == mediaText || label.kind == mediaBytes):
		return payload{nil, label, formAbsent}, true
	case label.kind == mediaText || label.kind == mediaBytes:
		data, ok = e.unquote(data)
		return payload{data, label, formString}, ok
	}
	form := formOf(data, label, jsontext.Inspect(data, ""))
	if label.kind == mediaNone {
		label = impliedJSON
		if form == formBase64 { // which implies nothing
			label = plainJSON
		}
	}
	return payload{data, label, form}, true
}

func (e *Encoder) unquote(value []byte) (_ []byte, ok bool) {
	if value[0] != '"' {
		return nil, false
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1], true
	}
	grown, ok := jsontext.AppendUnquoted(e.scratch, value)
	return e.keep(grown), ok
}

func isBooleanOrInteger(value []byte) bool {
	if value[0] == 't' || value[0] == 'f' {
		return true
	}
	_, err := strconv.ParseInt(string(value), 10, 32)
	return err == nil
}

// admit adds an attribute if it keeps the rules that hold for all of them.
func (e *Encoder) admit(a attribute) bool {
	if len(e.attributes) == MaxAttributes || !isAttributeName(a.name) || !isString(a.value) || e.hasAttribute(a.name) {
		return false
	}
	e.attributes = append(e.attributes, a)
	return true
}

// checkCore checks the attributes that the specification defines. It takes out specversion and
// datacontenttype, which have places of their own, and optional ones that are empty.
func (e *Encoder) checkCore() (contentType []byte, ok bool) {
	required, kept := 0, e.attributes[:0]
	for _, a := range e.attributes {
		valid, keep := true, len(a.value) > 0
		switch string(a.name) {
		case "specversion":
			valid, keep = bytes.Equal(a.value, specVersion), false
			required++
		case "id", "type":
			valid = isName(a.value)
			required++
		case "source":
			valid = e.isSource(a.value)
			required++
		case "datacontenttype":
			contentType, keep = a.value, false
		case "subject":
			valid = !keep || isName(a.value)
		case "time":
			valid = !keep || new(time.Time).UnmarshalText(a.value) == nil
		case "dataschema":
			valid = !keep || isAbsoluteURI(a.value)
		default:
			kept = append(kept, a)
			continue
		}
		if !valid || a.unquoted {
			return nil, false
		}
		if keep {
			kept = append(kept, a)
		}
	}
	e.attributes = kept
	return contentType, required == 4
}

// isSource remembers the last valid source, because parsing one allocates.
func (e *Encoder) isSource(text []byte) bool {
	if len(text) > 0 && bytes.Equal(text, e.knownSource) {
		return true
	}
	if !isSource(text) {
		return false
	}
	e.knownSource = append(e.knownSource[:0], text...)
	return true
}
