// Package json reads JSON into values and prints values as JSON, both without allocating.
// Member order and the digits of numbers survive.
package json

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"sluice/app/internal/format/jsontext"
	"sluice/app/internal/record"
)

const (
	// failed is the index that the parser's steps give for text that is not valid.
	failed = -1
	// maxSearched is the most members that are searched one by one for a repeated name.
	maxSearched = 64
	// maxKept is the room for open members that outlasts a record, so that a huge one does not hold memory for good.
	maxKept = 1 << 16
)

var byteOrderMark = []byte("\ufeff")

// Decoder is a record.Decoder. Its zero value is ready, and serves one goroutine.
//
// Of members with the same name the last one counts, in the place of the first, as in Jackson and
// JavaScript. Text that is not UTF-8 is refused, and so is half a surrogate pair.
type Decoder struct {
	text   []byte
	memory *record.Memory
	// open holds the members of the arrays and objects that have not ended yet.
	open    []record.Member
	values  int
	problem string
	at      int
}

// Parse reads a text into memory of its own.
func Parse(text []byte) (record.Value, error) { return new(Decoder).Parse(text, new(record.Memory)) }

// Decode implements record.Decoder.
func (d *Decoder) Decode(_ context.Context, _ *record.Record, data []byte, memory *record.Memory) (record.Value, error) {
	return d.Parse(data, memory)
}

// Parse gives a value that points into text and memory. Its error is a record.MalformedError.
func (d *Decoder) Parse(text []byte, memory *record.Memory) (record.Value, error) {
	d.text, d.memory, d.values = text, memory, 0
	if cap(d.open) > maxKept {
		d.open = nil
	}
	d.open = append(d.open[:0], record.Member{})
	end := d.value(len(text)-len(bytes.TrimPrefix(text, byteOrderMark)), 0)
	if end != failed {
		if end = jsontext.SkipSpace(text, end); end == len(text) {
			return d.open[0].Value, nil
		}
		d.fail(end, "more text follows the value")
	}
	if len(text) > 5 && text[0] == 0 {
		return record.Value{}, record.Malformedf("not JSON, but it starts like a schema registry's record; set the format to avro, json-schema or protobuf")
	}
	return record.Value{}, record.Malformedf("not valid JSON at byte %d of %d: %s", d.at, len(text), d.problem)
}

func (d *Decoder) fail(at int, problem string) int {
	d.at, d.problem = at, problem
	return failed
}

// value reads into the last open member, and gives the index after what it read.
func (d *Decoder) value(i, depth int) int {
	text := d.text
	if i = jsontext.SkipSpace(text, i); i >= len(text) {
		return d.fail(i, "a value is missing")
	}
	v := &d.open[len(d.open)-1].Value
	switch text[i] {
	case '"':
		v.Kind = record.String
		v.Text, i = d.string(i)
		return i
	case '{', '[':
		return d.container(i, depth+1)
	case 't':
		v.Kind, v.Int = record.Bool, 1
		return d.literal(i, "true")
	case 'f':
		v.Kind = record.Bool
		return d.literal(i, "false")
	case 'n':
		return d.literal(i, "null")
	}
	end := jsontext.ScanNumber(text, i)
	if end == failed {
		return d.fail(i, "no value starts like this")
	}
	v.Kind, v.Text = record.Number, text[i:end:end]
	return end
}

func (d *Decoder) literal(i int, word string) int {
	if end := i + len(word); end <= len(d.text) && string(d.text[i:end]) == word {
		return end
	}
	return d.fail(i, "no value starts like this")
}

func (d *Decoder) string(i int) (content []byte, end int) {
	end, plain := jsontext.ScanString(d.text, i+1)
	if end == failed {
		return nil, d.fail(i, "the string has no end, or holds a control character, a wrong escape or bytes that are not UTF-8")
	}
	content = d.text[i+1 : end-1 : end-1]
	if plain || bytes.IndexByte(content, '\\') < 0 {
		return content, end
	}
	content, ok := jsontext.AppendUnquoted(d.memory.Text(len(content)), d.text[i:end])
	if !ok {
		return nil, d.fail(i, "the string holds half a surrogate pair")
	}
	return content, end
}

func (d *Decoder) container(i, depth int) int {
	if depth > record.MaxDepth {
		return d.fail(i, fmt.Sprintf("it is nested more than %d deep", record.MaxDepth))
	}
	text, first := d.text, len(d.open)
	kind, closing := record.Array, text[i]+2
	if closing == '}' {
		kind = record.Object
	}
	var seen [4]uint64 // a bit for each name's hash
	mayRepeat := false
	i = jsontext.SkipSpace(text, i+1)
	for more := i >= len(text) || text[i] != closing; more; {
		if d.values++; d.values > record.MaxValues {
			return d.fail(i, fmt.Sprintf("it holds more than %d values", record.MaxValues))
		}
		d.open = append(d.open, record.Member{})
		if kind == record.Object {
			name := plainName(text, i)
			if name != nil {
				i += len(name) + len(`"":`)
			} else if name, i = d.name(i); i == failed {
				return failed
			}
			d.open[len(d.open)-1].Name = name
			h := hash(name)
			mayRepeat = mayRepeat || seen[h>>6]&(1<<(h&63)) != 0
			seen[h>>6] |= 1 << (h & 63)
		}
		if i = d.value(i, depth); i == failed {
			return failed
		}
		if i = jsontext.SkipSpace(text, i); i >= len(text) || text[i] != ',' && text[i] != closing {
			return d.fail(i, "a comma or a closing bracket is missing")
		}
		if more = text[i] == ','; more {
			i++
		}
	}
	members := d.open[first:]
	if mayRepeat {
		members = Distinct(members)
	}
	v, room := &d.open[first-1].Value, len(members)
	if depth == 1 {
		room++ // so that a transform can add a field without moving the rest
	}
	v.Kind, v.Members = kind, append(d.memory.Members(room), members...)
	d.open = d.open[:first]
	return i + 1
}

// plainName gives the name at i if it has no escape and no space around it, as nearly all do.
func plainName(text []byte, i int) []byte {
	if i < len(text) && text[i] == '"' {
		if end, plain := jsontext.ScanString(text, i+1); plain && end < len(text) && text[end] == ':' {
			return text[i+1 : end-1 : end-1]
		}
	}
	return nil
}

// name reads a member's name and its colon.
func (d *Decoder) name(i int) (name []byte, end int) {
	text := d.text
	if i = jsontext.SkipSpace(text, i); i >= len(text) || text[i] != '"' {
		return nil, d.fail(i, "a name in double quotes is missing")
	}
	if name, i = d.string(i); i == failed {
		return nil, failed
	}
	if i = jsontext.SkipSpace(text, i); i >= len(text) || text[i] != ':' {
		return nil, d.fail(i, "a colon is missing")
	}
	return name, i + 1
}

func hash(name []byte) uint8 {
	n := len(name)
	if n == 0 {
		return 0
	}
	return uint8(n)*37 + name[0]*11 + name[n/2]*5 + name[n-1]
}

// Distinct leaves, in place, one member of each name: the last, where the first stood.
func Distinct(members []record.Member) []record.Member {
	var places map[string]int
	if len(members) > maxSearched {
		places = make(map[string]int, len(members))
	}
	kept := members[:0]
	for i := range members {
		name := members[i].Name
		place, repeated := places[string(name)]
		if places == nil {
			place = slices.IndexFunc(kept, func(m record.Member) bool { return bytes.Equal(m.Name, name) })
			repeated = place >= 0
		} else if !repeated {
			places[string(name)] = len(kept)
		}
		if repeated {
			kept[place] = members[i]
		} else {
			kept = append(kept, members[i])
		}
	}
	return kept
}
