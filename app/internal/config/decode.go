package config

import (
	"reflect"
	"slices"
	"sluice/components/suggest"
	"strings"
)

// decoder fills a struct of settings from one document, and notes every mistake on its way.
type decoder struct {
	section
	dir string // of the file; absolute
	// forDaprd reads as daprd does: words and names exactly as written, and no value as if absent.
	forDaprd bool
	// literal is set while references are not allowed.
	literal bool
	// resolve gives a reference's value and the Secret that looks it up again. ok is false if there is no
	// value, because it is too early to look or because resolve has reported a mistake.
	resolve func(path string, ref reference) (value string, again Secret, ok bool)
}

func newDecoder(doc document, mistakes *Mistakes) *decoder {
	o := origin{file: doc.file, lines: map[string]int{"": doc.root.line}, referenced: map[string]bool{}, unknown: map[string]bool{}}
	return &decoder{section: section{origin: o, mistakes: mistakes}, dir: doc.dir}
}

func (d *decoder) decode(root *node, resource any) {
	d.fields("", root, setting{}, reflect.ValueOf(resource).Elem())
}

// reject reports a setting, and keeps later rules from reporting it again.
func (d *decoder) reject(path, format string, args ...any) {
	d.failAnyway(path, format, args...)
	d.unknown[path] = true
}

func (d *decoder) value(path string, n *node, s setting, field reflect.Value) {
	if s.literal && !d.literal {
		d.literal = true
		defer func() { d.literal = false }()
	}
	switch t := field.Type(); {
	case t == reflect.TypeFor[*node]():
		field.Set(reflect.ValueOf(n))
	case n.kind == nullNode:
		d.reject(path, "has no value; give one (in quotes if it begins with '#' or '&', or is null) or remove the setting")
	case t.Kind() == reflect.Slice:
		d.list(path, n, s, field)
	case t.Kind() == reflect.Map:
		d.pairs(path, n, s, field)
	case !isSection(t):
		d.single(path, n, s, field)
	case len(s.words) > 0 && (n.kind != mapNode || isReference(n)):
		d.shorthand(path, n, s, field)
	default:
		d.fields(path, n, s, allocate(field))
	}
}

func allocate(field reflect.Value) reflect.Value {
	if field.Kind() != reflect.Pointer {
		return field
	}
	field.Set(reflect.New(field.Type().Elem()))
	return field.Elem()
}

func (d *decoder) fields(path string, n *node, s setting, target reflect.Value) {
	settings := settingsOf(target.Type())
	keys := keysOf(settings)
	if n.kind != mapNode {
		d.reject(path, "is not a map; give it settings from %s", strings.Join(keys, ", "))
		return
	}
	for _, e := range n.entries {
		d.noteKey(path, e, keys)
	}
	for _, child := range settings {
		d.field(join(path, child.key), n.get(child.key), child, target.FieldByIndex(child.field.Index))
	}
	if s.oneOf && len(n.entries) != 1 {
		d.reject(path, "takes exactly one setting; give one of %s", strings.Join(keys, ", "))
	} else if w, ok := target.Addr().Interface().(worded); ok && s.oneOf {
		w.setWord(n.entries[0].key.text)
	}
	if v, ok := target.Addr().Interface().(validator); ok {
		v.validate(section{d.origin, path, d.mistakes})
	}
}

// noteKey notes the line of a valid key, and reports any other.
func (d *decoder) noteKey(path string, e entry, keys []string) {
	key := e.key.text
	switch {
	case slices.Contains(keys, key):
		d.lines[join(path, key)] = e.key.line
	case e.stray:
		d.mistakes.add(d.file, e.key.line, path, "holds text that is no setting; put a space after each ':', and quote a value that holds ','")
	default:
		d.mistakes.add(d.file, e.key.line, join(path, printable(key)), "unknown setting; %s", choose(key, keys))
		if name := suggest.Meant(key, keys); name != "" {
			d.unknown[join(path, name)] = true
		}
	}
}

// field fills one field of a struct; n is nil if the setting is absent.
func (d *decoder) field(path string, n *node, s setting, field reflect.Value) {
	switch {
	case n != nil && (!d.forDaprd || n.kind != nullNode):
		d.value(path, n, s, field)
	case s.required:
		d.fail(path, "is missing; add it")
		d.unknown[path] = true
	case s.fallback != "":
		d.value(path, &node{kind: scalarNode, text: s.fallback}, s, field)
	case field.Kind() == reflect.Struct && isSection(field.Type()):
		d.fields(path, &node{kind: mapNode}, s, field)
	}
}

// shorthand reads a word that stands in place of a map.
func (d *decoder) shorthand(path string, n *node, s setting, field reflect.Value) {
	var word string
	d.single(path, n, s, reflect.ValueOf(&word).Elem())
	if word == "" || word == "false" && field.Kind() == reflect.Pointer {
		return
	}
	target := allocate(field)
	d.fields(path, &node{kind: mapNode}, setting{}, target)
	if w, ok := target.Addr().Interface().(worded); ok {
		w.setWord(word)
	}
}

func (d *decoder) list(path string, n *node, s setting, field reflect.Value) {
	items := n.items
	if isReference(n) {
		text, _, ok := d.text(path, n)
		if !ok {
			return
		}
		for item := range strings.SplitSeq(text, ",") {
			items = append(items, &node{kind: scalarNode, line: n.line, text: item})
		}
	} else if n.kind != listNode {
		d.reject(path, "is not a list; write it like [a, b], or put '- ' before each item")
		return
	}
	if len(items) == 0 && s.required {
		d.reject(path, "is empty; list at least one")
	}
	field.Set(reflect.MakeSlice(field.Type(), len(items), len(items)))
	for i, item := range items {
		d.lines[index(path, i)] = item.line
		d.value(index(path, i), item, s, field.Index(i))
	}
}

func (d *decoder) pairs(path string, n *node, s setting, field reflect.Value) {
	if n.kind != mapNode {
		d.reject(path, "is not a map; write it like {name: value}")
		return
	}
	field.Set(reflect.MakeMap(field.Type()))
	for _, e := range n.entries {
		itsPath, value := join(path, printable(e.key.text)), reflect.New(field.Type().Elem()).Elem()
		d.lines[itsPath] = e.key.line
		if e.value.kind != scalarNode || e.value.text != "" || value.Kind() != reflect.String {
			d.value(itsPath, e.value, s, value)
		}
		field.SetMapIndex(reflect.ValueOf(e.key.text), value)
	}
}

// single fills a field that holds one value.
func (d *decoder) single(path string, n *node, s setting, field reflect.Value) {
	text, again, ok := d.text(path, n)
	if !ok {
		return
	}
	if secret, ok := field.Addr().Interface().(*Secret); ok {
		*secret = again
		if s.pem && !strings.Contains(text, "-----BEGIN ") {
			d.reject(path, "is not PEM text; for a PEM file write {fileRef: PATH}")
		}
		return
	}
	trimmed := strings.TrimSpace(text)
	word := s.word(trimmed)
	switch {
	case s.exact:
		field.SetString(text)
	case d.forDaprd && trimmed != text:
		d.reject(path, "begins or ends with a space, which daprd keeps; remove it")
	case trimmed == "" && (s.required || !d.forDaprd):
		d.reject(path, "is empty; give a value or remove the setting")
	case len(s.words) > 0 && (word == "" || d.forDaprd && word != text):
		d.reject(path, "%s is not valid; %s", d.quote(path, text), d.alternatives(path, trimmed, s))
	case word != "":
		field.SetString(word)
	case s.path:
		field.SetString(beside(d.dir, trimmed))
	default:
		if err := s.parse(trimmed, field); err != nil {
			d.reject(path, "%v", err)
		}
	}
}

func (d *decoder) alternatives(path, typed string, s setting) string {
	forms := slices.Clone(s.words)
	if t := s.field.Type; isSection(t) {
		for _, key := range keysOf(settingsOf(allocate(reflect.New(t).Elem()).Type())) {
			forms = append(forms, "{"+key+": ...}")
		}
	}
	if within(d.referenced, path) {
		return "use one of " + strings.Join(s.words, ", ")
	}
	return choose(typed, forms)
}

// text gives a scalar's text, or a reference's value if that can be had.
func (d *decoder) text(path string, n *node) (value string, again Secret, ok bool) {
	switch {
	case n.kind == scalarNode:
		return n.text, Literal(n.text), true
	case d.literal:
		d.reject(path, "takes a plain value, not a list, map or reference; write the value itself")
	case !isReference(n):
		d.reject(path, "takes one value; quote text that begins with '[' or '{', or write %s", referenceForms)
	default:
		d.referenced[path] = true
		if ref, valid := d.reference(path, n); valid {
			value, again, ok = d.resolve(path, ref)
		}
		d.unknown[path] = !ok
	}
	return value, again, ok
}
