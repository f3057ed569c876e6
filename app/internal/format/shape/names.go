package shape

import (
	"strconv"
	"strings"

	"sluice/app/internal/format/coerce"
	"sluice/app/internal/record"
)

// Identifier gives a name that Avro and Protobuf take: other characters become '_', and one goes before a digit.
func Identifier(name string) string {
	if name == "" || name[0] >= '0' && name[0] <= '9' {
		name = "_" + name
	}
	return strings.Map(func(c rune) rune {
		if c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' {
			return c
		}
		return '_'
	}, name)
}

// Qualified is Identifier for each part of a name with dots.
func Qualified(name string) string {
	parts := strings.Split(name, ".")
	for i, part := range parts {
		parts[i] = Identifier(part)
	}
	return strings.Join(parts, ".")
}

// Index finds the fields of a schema by the names of members.
type Index map[string]int

// Find gives the place of the field with that name, or with its Identifier.
func (x Index) Find(name []byte) (int, bool) {
	i, ok := x[string(name)]
	if !ok {
		i, ok = x[Identifier(string(name))]
	}
	return i, ok
}

// Arrange puts each member of v in the place of its field. It refuses a member without a field,
// unless that holds nothing.
func (x Index) Arrange(v *record.Value, places []*record.Value) error {
	for i := range v.Members {
		m := &v.Members[i]
		switch place, ok := x.Find(m.Name); {
		case !ok && (m.Kind == record.Null || m.Kind == record.Array && len(m.Members) == 0):
		case !ok:
			return coerce.In(m.Name, coerce.ErrUnknown)
		case places[place] != nil:
			return coerce.In(m.Name, coerce.ErrTwice)
		default:
			places[place] = &m.Value
		}
	}
	return nil
}

// CheckFields refuses a struct with two fields that have the same Identifier.
func CheckFields(t *record.Type) error {
	seen := map[string]bool{}
	for _, f := range t.Fields {
		name := Identifier(f.Name)
		if seen[name] {
			return coerce.In(f.Name, coerce.ErrTwice)
		}
		seen[name] = true
	}
	return nil
}

// Names gives each record or enum of one derived schema a name of its own. Its zero value is ready.
type Names struct {
	given map[identity]string
	taken map[string]bool
}

// identity is shared by the copies of a Type that differ only in being optional or having a default.
type identity struct {
	name    string
	fields  *record.Field
	symbols *string
}

// Of gives the name of t, which is wish if that is free. isNew is false if t has been named before.
func (n *Names) Of(t *record.Type, wish string) (name string, isNew bool) {
	id := identity{name: t.Name}
	switch {
	case len(t.Fields) > 0:
		id.fields = &t.Fields[0]
	case len(t.Symbols) > 0:
		id.symbols = &t.Symbols[0]
	default:
		id.name = wish
	}
	if name, ok := n.given[id]; ok {
		return name, false
	}
	if n.given == nil {
		n.given, n.taken = map[identity]string{}, map[string]bool{}
	}
	name = wish
	for i := 2; n.taken[name]; i++ {
		name = wish + strconv.Itoa(i)
	}
	n.given[id], n.taken[name] = name, true
	return name, true
}
