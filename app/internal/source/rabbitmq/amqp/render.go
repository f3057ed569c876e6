package amqp

import (
	"encoding/base64"
	"fmt"
	"slices"
	"unicode/utf8"

	"sluice/app/internal/format/jsontext"
)

const (
	// MaxDepth is how deep lists, maps, arrays and described values may nest.
	MaxDepth = 100
	// SpareEmptyItems is how many array items without a width (null, true, 0 and the like) a message
	// may hold beyond one for each of its bytes. Without a limit, ten bytes could ask for gigabytes.
	SpareEmptyItems = 1024
)

var (
	errDepth      = fmt.Errorf("values nest more than %d deep", MaxDepth)
	errEmptyItems = fmt.Errorf("arrays hold more items without a width than the message's size plus %d", SpareEmptyItems)
)

// text gives a value as a key, header or body: nil for null, strings and binary as they are,
// other scalars as text, and the rest as JSON.
func (r *reader) text(v value) []byte {
	if v.isText() || v.is(codeBinary) {
		return v.data
	}
	if v.code == codeNull {
		return nil
	}
	start := len(r.arena.text)
	if v.isCompound() {
		r.json(v, 0)
	} else {
		r.scalar(v)
	}
	return r.arena.textSince(start)
}

// json writes a value that lies inside depth others.
func (r *reader) json(v value, depth int) {
	a := r.arena
	switch {
	case v.isText() && utf8.Valid(v.data):
		a.text = jsontext.AppendQuoted(a.text, v.data)
	case v.isText() || v.is(codeBinary):
		a.write(`{"base64":"`)
		a.text = base64.StdEncoding.AppendEncode(a.text, v.data)
		a.write(`"}`)
	case v.code == codeChar:
		var char [utf8.UTFMax]byte
		a.text = jsontext.AppendQuoted(a.text, utf8.AppendRune(char[:0], r.char(v)))
	case !v.isCompound():
		if start := len(a.text); r.scalar(v) {
			a.text = append(slices.Insert(a.text, start, '"'), '"')
		}
	case depth >= MaxDepth:
		r.fail(errDepth)
	case v.isList():
		a.write("[")
		r.jsonItems(r.open(v), depth+1)
		r.close(']')
	case v.is(codeMap):
		r.jsonMap(r.open(v), depth+1)
	case v.is(codeArray):
		count, rest := r.length(v.code, v.data)
		r.jsonArray(count, rest, depth+1)
	case v.code == codeDescribed:
		described, _ := r.next(r.openDescribed(v.data, depth+1))
		r.json(described, depth+1)
		a.write("}")
	default:
		r.fail(unknownCode(v.code))
	}
}

// close ends a run of items, each of which was written with a comma after it.
func (r *reader) close(bracket byte) {
	out := r.arena.text
	if out[len(out)-1] == ',' {
		out = out[:len(out)-1]
	}
	r.arena.text = append(out, bracket) //nolint:gocritic // out is the arena's text, less a comma
}

func (r *reader) jsonItems(list items, depth int) {
	for list.left > 0 {
		r.json(r.take(&list), depth)
		r.arena.write(",")
	}
}

// jsonMap writes an object if every key is text, and else a list of pairs, so that the keys 1
// and "1" stay apart.
func (r *reader) jsonMap(entries items, depth int) {
	open, before, between, after, end := "{", "", ":", ",", byte('}')
	for ahead := entries; ahead.left > 0; r.take(&ahead) {
		if key := r.take(&ahead); !key.isText() || !utf8.Valid(key.data) {
			open, before, between, after, end = "[", "[", ",", "],", ']'
			break
		}
	}
	r.arena.write(open)
	for entries.left > 0 {
		r.arena.write(before)
		r.json(r.take(&entries), depth)
		r.arena.write(between)
		r.json(r.take(&entries), depth)
		r.arena.write(after)
	}
	r.close(end)
}

// openDescribed writes the descriptor that in starts with, and leaves the object open for the value.
func (r *reader) openDescribed(in []byte, depth int) (rest []byte) {
	descriptor, rest := r.next(in)
	r.arena.write(`{"descriptor":`)
	r.json(descriptor, depth)
	r.arena.write(`,"value":`)
	return rest
}

// jsonArray takes the constructor that the items share, and the items. A shared descriptor is
// written once, around the array, so that the output stays linear.
func (r *reader) jsonArray(count uint64, in []byte, depth int) {
	switch {
	case depth > MaxDepth:
		r.fail(errDepth)
		return
	case len(in) == 0 && count == 0: // some clients give an empty array no constructor
		r.arena.write("[]")
		return
	case len(in) == 0:
		r.fail(errTruncated)
		return
	case in[0] == codeDescribed:
		r.jsonArray(count, r.openDescribed(in[1:], depth), depth+1)
		r.arena.write("}")
		return
	}

	code, rest := in[0], in[1:]
	if code>>4 == codeNull>>4 {
		if count > uint64(r.emptyItems) {
			r.fail(errEmptyItems)
			return
		}
		r.emptyItems -= int(count)
	}
	r.arena.write("[")
	for ; count > 0 && r.err == nil; count-- {
		var item value
		item, rest = r.bare(code, rest)
		r.json(item, depth)
		r.arena.write(",")
	}
	r.close(']')
	if len(rest) > 0 {
		r.fail(errCount)
	}
}
