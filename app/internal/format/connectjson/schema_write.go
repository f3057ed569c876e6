package connectjson

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"sluice/app/internal/format/json"
	"sluice/app/internal/format/jsontext"
	"sluice/app/internal/format/shape"
	"sluice/app/internal/record"
)

// maxSchemaBytes stops a schema that doubles at each level, as named types are written out at each use.
const maxSchemaBytes = 4 << 20

// schemaWriter puts members in Connect's order.
type schemaWriter struct {
	options Options
	out     []byte
	err     error
}

func (w *schemaWriter) text(name, value string) {
	w.out = jsontext.AppendQuoted(append(w.out, `,"`+name+`":`...), []byte(value))
}

func (w *schemaWriter) part(name string, t *record.Type, depth int) {
	w.out = append(w.out, `,"`+name+`":`...)
	w.schema(t, nil, depth+1)
}

var stringType = &record.Type{Kind: record.String}

func (w *schemaWriter) schema(t *record.Type, field *string, depth int) {
	if 2*depth > record.MaxDepth || len(w.out) > maxSchemaBytes {
		w.err = errors.New("has a recursive or huge schema, which Kafka Connect's cannot express; set envelope to false")
	}
	if w.err != nil {
		return
	}
	if t.Choices != nil {
		t = unionStruct(t)
	}
	word, name, version := typeWord(t), t.Name, t.Version
	if logical, ok := logicalTypes[t.Kind]; ok && name != logical.name {
		name, version = logical.name, 1
	}
	w.out = append(w.out, `{"type":"`+word+`"`...)
	switch word {
	case "array":
		w.part("items", t.Items, depth)
	case "map":
		w.part("keys", cmp.Or(t.Keys, stringType), depth)
		w.part("values", t.Items, depth)
	case "struct":
		w.out = append(w.out, `,"fields":[`...)
		for i, f := range t.Fields {
			if i > 0 {
				w.out = append(w.out, ',')
			}
			w.schema(f.Type, &f.Name, depth+1)
		}
		w.out = append(w.out, ']')
	}
	w.out = strconv.AppendBool(append(w.out, `,"optional":`...), t.Optional)
	if name != "" {
		w.text("name", name)
	}
	if version != 0 {
		w.out = fmt.Appendf(w.out, `,"version":%d`, version)
	}
	if t.Doc != "" {
		w.text("doc", t.Doc)
	}
	w.parameters(t)
	if t.Default != nil && w.err == nil {
		w.out, w.err = w.options.payload(append(w.out, `,"default":`...), t.Default, t)
	}
	if field != nil {
		w.text("field", *field)
	}
	w.out = append(w.out, '}')
}

func (w *schemaWriter) parameters(t *record.Type) {
	parameters := t.Parameters
	if t.Kind == record.Decimal && parameters == nil {
		parameters = []record.Parameter{{Name: scaleParameter, Value: strconv.Itoa(t.Scale)}}
		if t.Precision > 0 {
			parameters = append(parameters, record.Parameter{Name: precisionParameter, Value: strconv.Itoa(t.Precision)})
		}
	}
	object := record.Value{Kind: record.Object}
	for _, p := range parameters {
		object.Members = append(object.Members, record.Member{Name: []byte(p.Name), Value: record.Value{Kind: record.String, Text: []byte(p.Value)}})
	}
	if parameters != nil {
		w.out = json.Append(append(w.out, `,"parameters":`...), &object)
	}
}

func typeWord(t *record.Type) string {
	switch logical, ok := logicalTypes[t.Kind]; {
	case ok:
		return logical.word
	case t.Kind == record.Int:
		return "int" + strconv.Itoa(cmp.Or(t.Bits, 64))
	case t.Kind == record.Float && t.Bits == 32:
		return "float"
	case t.Kind == record.Float || t.Kind == record.Number:
		return "double"
	case t.Kind == record.Bool:
		return "boolean"
	case t.Kind == record.Bytes:
		return "bytes"
	case t.Kind == record.Array:
		return "array"
	case shape.IsStruct(t):
		return "struct"
	case t.Kind == record.Object:
		return "map"
	}
	return "string"
}

// unionStruct has an optional field for each choice.
func unionStruct(union *record.Type) *record.Type {
	t := &record.Type{Kind: record.Object, Name: unionName, Optional: union.Optional}
	for _, choice := range union.Choices {
		field := *choice
		field.Optional, field.Default = true, nil
		t.Fields = append(t.Fields, record.Field{Name: choiceName(choice), Type: &field})
	}
	return t
}

func choiceName(t *record.Type) string { return cmp.Or(t.Name, logicalTypes[t.Kind].name, typeWord(t)) }
