// Package protobuf reads and writes Protocol Buffers by schemas that are known only at run time.
package protobuf

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/bufbuild/protocompile"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/reflect/protoreflect"

	"sluice/app/internal/format/schema"
	"sluice/app/internal/format/shape"
	"sluice/app/internal/record"
)

// Language is Protobuf.
var Language = &schema.Language{
	Type: sr.TypeProtobuf, Format: "protobuf", ContentType: "application/protobuf", Identifiers: true, Parse: parse, Derive: derive,
}

const rootPath = "(schema).proto"

// file is one parsed schema.
type file struct {
	source     *schema.Source
	descriptor protoreflect.FileDescriptor
	messages   map[protoreflect.FullName]*message
	fields     int
	// listsEntries says that the source has a message for the entries of each map.
	listsEntries bool
}

// message is a schema.Schema and a schema.Indexed.
type message struct {
	file       *file
	descriptor protoreflect.MessageDescriptor
	typ        *record.Type
	fields     []field
	index      shape.Index
	// order has the places of the fields, as they are written.
	order []int
	// special is set for a well-known type that stands for one value.
	special *wellKnown
}

type field struct {
	layout
	name       []byte
	descriptor protoreflect.FieldDescriptor
	typ        *record.Type
	// item is the type of one item of a list or map, and else typ.
	item    *record.Type
	message *message
	// entry is the key and the value of a map.
	entry *message
}

func (m *message) Source() *schema.Source         { return m.file.source }
func (m *message) Type() *record.Type             { return m.typ }
func (m *message) Describes(v *record.Value) bool { return shape.Describes(m.typ, v) }

func parse(source *schema.Source) (schema.Schema, error) {
	texts := map[string]string{rootPath: source.Text}
	_ = source.Walk(func(ref schema.Reference) error {
		texts[ref.Name] = ref.Text
		return nil
	})
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(
		func(path string) (protocompile.SearchResult, error) { return find(path, texts) }))}
	compiled, err := compiler.Compile(context.Background(), rootPath)
	if err != nil {
		return nil, err
	}
	f := &file{source: source, descriptor: compiled[0], messages: map[protoreflect.FullName]*message{}}
	f.listsEntries = descriptorOf(rootPath, source.Text) != nil
	if f.descriptor.Messages().Len() == 0 {
		return nil, errors.New("it defines no message")
	}
	f.addAll(f.descriptor.Messages())
	return f.messages[f.descriptor.Messages().Get(0).FullName()], nil
}

func (f *file) addAll(messages protoreflect.MessageDescriptors) {
	for i := range messages.Len() {
		f.message(messages.Get(i))
		f.addAll(messages.Get(i).Messages())
	}
}

// declared lists the messages that indexes count: those that the schema spells out.
func (f *file) declared(parent protoreflect.Descriptor) (messages []protoreflect.MessageDescriptor) {
	all := parent.(interface {
		Messages() protoreflect.MessageDescriptors
	}).Messages()
	for i := range all.Len() {
		if f.listsEntries || !all.Get(i).IsMapEntry() {
			messages = append(messages, all.Get(i))
		}
	}
	return messages
}

var errIndex = record.Malformedf("protobuf: the message indexes after the schema id name no message of the schema")

// ReadIndex implements schema.Indexed.
func (m *message) ReadIndex(data []byte) (schema.Schema, []byte, error) {
	count, size := binary.Varint(data)
	if size <= 0 || count < 0 {
		return nil, nil, errIndex
	}
	data = data[size:]
	var found protoreflect.Descriptor = m.file.descriptor
	if count == 0 {
		found = m.file.descriptor.Messages().Get(0)
	}
	for range count {
		i, size := binary.Varint(data)
		messages := m.file.declared(found)
		if size <= 0 || i < 0 || i >= int64(len(messages)) {
			return nil, nil, errIndex
		}
		found, data = messages[i], data[size:]
	}
	if named := m.file.messages[found.FullName()]; named.isOwn() {
		return named, data, nil
	}
	return nil, nil, errIndex
}

// AppendIndex implements schema.Indexed.
func (m *message) AppendIndex(to []byte) []byte {
	var path []int
	for d := protoreflect.Descriptor(m.descriptor); d.Parent() != nil; d = d.Parent() {
		path = append(path, slices.IndexFunc(m.file.declared(d.Parent()), func(m protoreflect.MessageDescriptor) bool { return m.Name() == d.Name() }))
	}
	if slices.Equal(path, []int{0}) {
		return append(to, 0)
	}
	to = binary.AppendVarint(to, int64(len(path)))
	for _, i := range slices.Backward(path) {
		to = binary.AppendVarint(to, int64(i))
	}
	return to
}

// Named implements schema.Indexed. The package may be left out.
func (m *message) Named(name string) (schema.Schema, error) {
	for _, full := range []string{name, string(m.file.descriptor.Package()) + "." + name} {
		if found := m.file.messages[protoreflect.FullName(full)]; found != nil && found.isOwn() {
			return found, nil
		}
	}
	return nil, fmt.Errorf("it has no message %s; its first is %s", name, m.descriptor.FullName())
}

// isOwn reports whether message indexes can name m, which they cannot if it is imported.
func (m *message) isOwn() bool {
	return m.descriptor.ParentFile().Path() == rootPath && !m.descriptor.IsMapEntry()
}
