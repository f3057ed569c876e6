package protobuf

import (
	"cmp"
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
)

// builtIn has files that a registry lets a schema import without a reference, beside google/protobuf's own.
var builtIn = map[string]string{
	"confluent/type/decimal.proto": `syntax = "proto3"; package confluent.type;
		message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
	"confluent/meta.proto": `syntax = "proto3"; package confluent; import "google/protobuf/descriptor.proto";
		message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
		extend google.protobuf.FileOptions { Meta file_meta = 1088; }
		extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
		extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
		extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
		extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }`,
	"google/type/date.proto": `syntax = "proto3"; package google.type;
		message Date { int32 year = 1; int32 month = 2; int32 day = 3; }`,
	"google/type/timeofday.proto": `syntax = "proto3"; package google.type;
		message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }`,
	"google/type/money.proto": `syntax = "proto3"; package google.type;
		message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }`,
	"google/type/latlng.proto": `syntax = "proto3"; package google.type;
		message LatLng { double latitude = 1; double longitude = 2; }`,
}

// find reads no file: a schema imports only its references and what is built in.
func find(path string, texts map[string]string) (protocompile.SearchResult, error) {
	text := cmp.Or(texts[path], builtIn[path])
	if text == "" {
		return protocompile.SearchResult{}, errors.New(path + " is neither a reference of the schema nor built in")
	}
	if descriptor := descriptorOf(path, text); descriptor != nil {
		return protocompile.SearchResult{Proto: descriptor}, nil
	}
	return protocompile.SearchResult{Source: strings.NewReader(text)}, nil
}

// descriptorOf reads the two forms that a registry may hold and the compiler does not take: a
// descriptor in Base64, and text that spells out the entries of maps. For others it gives nil.
func descriptorOf(path, text string) *descriptorpb.FileDescriptorProto {
	descriptor := &descriptorpb.FileDescriptorProto{}
	if data, err := base64.StdEncoding.DecodeString(text); err == nil && len(data) > 0 && proto.Unmarshal(data, descriptor) == nil {
		descriptor.Name = &path
		return descriptor
	}
	if !strings.Contains(text, mapEntryOption) {
		return nil
	}
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(path, strings.NewReader(text), handler)
	if err != nil {
		return nil
	}
	parsed, err := parser.ResultFromAST(tree, false, handler)
	if err != nil || !markEntries(parsed.FileDescriptorProto().GetMessageType()) {
		return nil
	}
	return parsed.FileDescriptorProto()
}

const mapEntryOption = "map_entry"

func markEntries(messages []*descriptorpb.DescriptorProto) (found bool) {
	for _, m := range messages {
		options := m.GetOptions().GetUninterpretedOption()
		i := slices.IndexFunc(options, func(o *descriptorpb.UninterpretedOption) bool { return o.GetName()[0].GetNamePart() == mapEntryOption })
		if i >= 0 {
			m.Options.MapEntry = new(options[i].GetIdentifierValue() == "true")
			m.Options.UninterpretedOption = slices.Delete(options, i, i+1)
		}
		found = markEntries(m.GetNestedType()) || i >= 0 || found
	}
	return found
}
