package rabbitmq

import (
	"encoding/binary"
	"fmt"
	"unicode/utf8"

	"sluice/app/internal/config"
	"sluice/app/internal/record"
)

// Codes of AMQP 1.0. The client's own encoder keeps properties in a map, which loses their order and repeats.
const (
	sectionProperties  = "\x00\x53\x73"
	sectionApplication = "\x00\x53\x74"
	sectionData        = "\x00\x53\x75"
	sectionValue       = "\x00\x53\x77"

	codeNull      = 0x40
	codeTimestamp = 0x83
	codeBinary    = 0xa0
	codeString    = 0xa1
	codeSymbol    = 0xa3
	codeList      = 0xd0
	codeMap       = 0xd1
	// codeLong turns the code of a value with a length of one byte into that for four.
	codeLong = 0x10
)

// Places in the properties section.
const (
	fieldMessageID     = 0
	fieldCorrelationID = 5
	fieldContentType   = 6
	fieldCreationTime  = 9
)

const attributePrefix = "cloudEvents_"

// appendMessage adds the message that source.rabbitmq reads as this record, given the same key setting.
func appendMessage(to []byte, r *record.Record, key *config.Key) ([]byte, error) {
	if !isASCII(r.ContentType) {
		return to, fmt.Errorf("its content type %.64q is not ASCII, as AMQP requires", r.ContentType)
	}
	to, start := openCompound(append(to, sectionProperties...), codeList)
	for place := range fieldCreationTime + 1 {
		switch {
		case place == fieldMessageID && key.Kind == "messageId", place == fieldCorrelationID && key.Kind == "correlationId":
			to = appendText(to, r.Key)
		case place == fieldContentType && len(r.ContentType) > 0:
			to = appendSized(to, codeSymbol, "", r.ContentType)
		case place == fieldCreationTime && r.Time > 0:
			to = binary.BigEndian.AppendUint64(append(to, codeTimestamp), uint64(r.Time))
		default:
			to = append(to, codeNull)
		}
	}
	to, err := appendApplication(closeCompound(to, start, fieldCreationTime+1), r, key.Property)
	if r.Value == nil {
		return append(append(to, sectionValue...), codeNull), err
	}
	return appendSized(append(to, sectionData...), codeBinary, "", r.Value), err
}

func appendApplication(to []byte, r *record.Record, keyProperty string) ([]byte, error) {
	before, pairs := len(to), len(r.Attributes)
	to, start := openCompound(append(to, sectionApplication...), codeMap)
	hasKey := keyProperty != "" && r.Key != nil
	if hasKey {
		to = appendText(appendSized(to, codeString, keyProperty, nil), r.Key)
		pairs++
	}
	for _, a := range r.Attributes {
		if !utf8.Valid(a.Key) {
			return to, fmt.Errorf("the attribute name %.64q is not UTF-8, as AMQP requires", a.Key)
		}
		to = appendText(appendSized(to, codeString, attributePrefix, a.Key), a.Value)
	}
	for _, h := range r.Headers {
		if !utf8.Valid(h.Key) {
			return to, fmt.Errorf("the header name %.64q is not UTF-8, as AMQP requires; drop the header", h.Key)
		}
		if hasKey && string(h.Key) == keyProperty {
			if string(h.Value) == string(r.Key) {
				continue
			}
			return to, fmt.Errorf("its header %q differs from its key, which goes there; drop the header, or name another property", keyProperty)
		}
		to = appendText(appendSized(to, codeString, "", h.Key), h.Value)
		pairs++
	}
	if pairs == 0 {
		return to[:before], nil
	}
	return closeCompound(to, start, 2*pairs), nil
}

func appendText(to, text []byte) []byte {
	switch {
	case text == nil:
		return append(to, codeNull)
	case utf8.Valid(text):
		return appendSized(to, codeString, "", text)
	default:
		return appendSized(to, codeBinary, "", text)
	}
}

func appendSized(to []byte, code byte, prefix string, text []byte) []byte {
	if size := len(prefix) + len(text); size <= 0xff {
		to = append(to, code, byte(size))
	} else {
		to = binary.BigEndian.AppendUint32(append(to, code|codeLong), uint32(size))
	}
	return append(append(to, prefix...), text...)
}

// openCompound leaves room for a size and a count, and gives their place.
func openCompound(to []byte, code byte) ([]byte, int) {
	return append(to, code, 0, 0, 0, 0, 0, 0, 0, 0), len(to) + 1
}

func closeCompound(to []byte, start, count int) []byte {
	binary.BigEndian.PutUint32(to[start:], uint32(len(to)-start-4))
	binary.BigEndian.PutUint32(to[start+4:], uint32(count))
	return to
}

func isASCII(text []byte) bool {
	for _, b := range text {
		if b >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
