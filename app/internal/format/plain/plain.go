// Package plain has the formats without structure, string and bytes, and the default format of keys.
package plain

import (
	"context"
	"unicode/utf8"

	"sluice/app/internal/format/json"
	"sluice/app/internal/format/jsontext"
	"sluice/app/internal/record"
)

const binaryType = "application/octet-stream"

// The types that Kafka Connect's StringConverter and ByteArrayConverter give.
var (
	stringType = &record.Type{Kind: record.String, Optional: true}
	bytesType  = &record.Type{Kind: record.Bytes, Optional: true}
)

// The types that Kafka Connect's RabbitMQ source gives a body.
var (
	requiredString = &record.Type{Kind: record.String}
	requiredBytes  = &record.Type{Kind: record.Bytes}
)

func pick(required bool, ifSo, ifNot *record.Type) *record.Type {
	if required {
		return ifSo
	}
	return ifNot
}

// String is a record.Decoder and a record.Encoder of UTF-8 text.
type String struct{ Required bool }

// Decode implements record.Decoder.
func (s String) Decode(_ context.Context, _ *record.Record, data []byte, _ *record.Memory) (record.Value, error) {
	if !utf8.Valid(data) {
		return record.Value{}, record.Malformedf("not UTF-8 text; read it with the format bytes")
	}
	return record.Value{Kind: record.String, Text: data, Type: pick(s.Required, requiredString, stringType)}, nil
}

// Append implements record.Encoder.
func (String) Append(_ context.Context, to []byte, _ string, v *record.Value) ([]byte, error) {
	if v.Kind != record.Bytes {
		return json.AppendText(to, v), nil
	}
	if !utf8.Valid(v.Text) {
		return to, record.Malformedf("not UTF-8 text; write it with the format bytes")
	}
	return append(to, v.Text...), nil
}

// ContentType implements record.Encoder.
func (String) ContentType() string { return "text/plain; charset=utf-8" }

// Bytes is a record.Decoder and a record.Encoder that changes nothing.
type Bytes struct{ Required bool }

// Decode implements record.Decoder.
func (b Bytes) Decode(_ context.Context, _ *record.Record, data []byte, _ *record.Memory) (record.Value, error) {
	return record.Value{Kind: record.Bytes, Text: data, Type: pick(b.Required, requiredBytes, bytesType)}, nil
}

// Append implements record.Encoder.
func (Bytes) Append(_ context.Context, to []byte, _ string, v *record.Value) ([]byte, error) {
	if v.Kind != record.Bytes && v.Kind != record.String {
		return to, record.Malformedf("the format bytes cannot write %s; give the sink another format, such as json", v.Kind)
	}
	return append(to, v.Text...), nil
}

// ContentType implements record.Encoder.
func (Bytes) ContentType() string { return binaryType }

// Key is a record.Decoder and a record.Encoder that takes any key: a JSON object, array or quoted
// string as JSON, other text as a string, and the rest as bytes. Its zero value is ready.
type Key struct{ json json.Decoder }

// quotedType marks a key that stood in quotes, so that it gets them back and stays in its partition.
var quotedType = &record.Type{Kind: record.String, Optional: true}

// Decode implements record.Decoder.
func (k *Key) Decode(_ context.Context, _ *record.Record, data []byte, memory *record.Memory) (record.Value, error) {
	if i := jsontext.SkipSpace(data, 0); i < len(data) && (data[i] == '{' || data[i] == '[' || data[i] == '"') {
		if v, err := k.json.Parse(data, memory); err == nil {
			if v.Kind == record.String {
				v.Type = quotedType
			}
			return v, nil
		}
	}
	if utf8.Valid(data) {
		return record.Value{Kind: record.String, Text: data}, nil
	}
	return record.Value{Kind: record.Bytes, Text: data}, nil
}

// Append implements record.Encoder.
func (*Key) Append(_ context.Context, to []byte, _ string, v *record.Value) ([]byte, error) {
	switch {
	case v.Kind == record.Bytes:
		return append(to, v.Text...), nil
	case v.Type == quotedType:
		return json.Append(to, v), nil
	}
	return json.AppendText(to, v), nil
}

// ContentType implements record.Encoder.
func (*Key) ContentType() string { return binaryType }
