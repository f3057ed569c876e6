package assemble

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"sluice/app/internal/config"
	"sluice/app/internal/format/avro"
	"sluice/app/internal/format/connectjson"
	"sluice/app/internal/format/json"
	"sluice/app/internal/format/jsonschema"
	"sluice/app/internal/format/plain"
	"sluice/app/internal/format/protobuf"
	"sluice/app/internal/format/schema"
	"sluice/app/internal/record"
)

// codecs make what one lane reads and writes with. An encoder is needed only if the sink takes bytes.
type codecs struct {
	keyDecoder, valueDecoder func() record.Decoder
	keyEncoder, valueEncoder func() record.Encoder
	// keysDiffer and valuesDiffer say that the sink's format is not the source's, so that even an
	// untouched key or value must be written anew.
	keysDiffer, valuesDiffer bool
}

var languages = map[string]*schema.Language{
	config.FormatAvro: avro.Language, config.FormatJSONSchema: jsonschema.Language, config.FormatProtobuf: protobuf.Language,
}

// side is a record's key or its value.
type side struct {
	name, header string
	// usual is the format where none is set. Only that of keys has no Type.
	usual       config.Format
	read, write *config.Format
}

func (a *Assembly) codecs(ctx context.Context) (c codecs, err error) {
	key := side{name: "key", header: record.KeySchemaHeader}
	value := side{name: "value", header: record.ValueSchemaHeader, usual: config.Format{Type: config.FormatJSON}}
	if source := a.Settings.Source.Kafka; source != nil {
		key.read, value.read = source.KeyFormat, source.ValueFormat
	} else if source := a.Settings.Source.RabbitMQ; source != nil {
		value.read = source.ValueFormat
	}
	if sink := a.Settings.Sink.PubSub; sink != nil {
		key.write, value.write = sink.KeyFormat, sink.ValueFormat
	}
	if c.keyDecoder, c.keyEncoder, c.keysDiffer, err = a.codec(ctx, key); err == nil {
		c.valueDecoder, c.valueEncoder, c.valuesDiffer, err = a.codec(ctx, value)
	}
	return c, err
}

func (a *Assembly) codec(ctx context.Context, s side) (decoder func() record.Decoder, encoder func() record.Encoder, differs bool, err error) {
	read := cmp.Or(s.read, &s.usual)
	write := cmp.Or(s.write, asRead(read))
	if a.Settings.Sink.Function != nil && (read.TakesRegistry() || read.Type == config.FormatConnectJSON) {
		write = &s.usual // a function has no registry to ask
	}
	from, to, err := a.registries(ctx, read, write)
	if err != nil {
		return nil, nil, false, err
	}
	if decoder, err = newDecoder(read, from, s); err != nil {
		return nil, nil, false, fmt.Errorf("the source's %sFormat: %w", s.name, err)
	}
	if encoder, err = newEncoder(write, to, s); err != nil {
		return nil, nil, false, fmt.Errorf("the sink's %sFormat: %w", s.name, err)
	}
	hasOptions := write.TakesRegistry() || write.Type == config.FormatConnectJSON
	idsDiffer := from != nil && to != nil && !slices.Equal(from.URLs, to.URLs)
	return decoder, encoder, write.Type != read.Type || s.write != nil && hasOptions || idsDiffer, nil
}

// asRead gives the format that writes what f reads.
func asRead(f *config.Format) *config.Format {
	write := *f
	// A record that is read with a fixed schema carries none.
	write.Registry = config.Registry{Disabled: f.HasSchema()}
	write.Envelope = f.Envelope && !f.HasSchema()
	return &write
}

func newDecoder(f *config.Format, from *registry, s side) (func() record.Decoder, error) {
	switch f.Type {
	case "":
		return func() record.Decoder { return new(plain.Key) }, nil
	case config.FormatJSON:
		return func() record.Decoder { return new(json.Decoder) }, nil
	case config.FormatString:
		return func() record.Decoder { return plain.String{} }, nil
	case config.FormatBytes:
		return func() record.Decoder { return plain.Bytes{} }, nil
	case config.FormatConnectJSON:
		options := connectOptions(f)
		text, err := schemaText(f)
		if err == nil && f.HasSchema() {
			options.Schema, err = connectjson.ParseSchema(text)
		}
		return func() record.Decoder { return connectjson.NewDecoder(options) }, err
	}
	if f.HasSchema() {
		fixed, err := fixedSchema(f)
		return func() record.Decoder { return schema.Bare{Language: languages[f.Type], Schema: fixed} }, err
	}
	schemas, err := from.open(f)
	return func() record.Decoder { return schema.NewDecoder(schemas, s.header) }, err
}

func newEncoder(f *config.Format, to *registry, s side) (_ func() record.Encoder, err error) {
	switch f.Type {
	case "":
		return func() record.Encoder { return new(plain.Key) }, nil
	case config.FormatJSON:
		return func() record.Encoder { return json.Encoder{} }, nil
	case config.FormatString:
		return func() record.Encoder { return plain.String{} }, nil
	case config.FormatBytes:
		return func() record.Encoder { return plain.Bytes{} }, nil
	case config.FormatConnectJSON:
		return func() record.Encoder { return connectjson.NewEncoder(connectOptions(f)) }, nil
	}
	options := schema.Options{Subject: cmp.Or(f.Subject, "$topic-"+s.name), UseLatest: f.UseLatest, Message: f.Message, AutoRegister: f.AutoRegister}
	if f.HasSchema() {
		if options.Fixed, err = fixedSchema(f); err != nil || to == nil {
			return func() record.Encoder { return schema.Bare{Language: languages[f.Type], Schema: options.Fixed} }, err
		}
	}
	schemas, err := to.open(f)
	if err != nil {
		return nil, err
	}
	options.LatestTTL = to.latestTTL
	writer := schema.NewWriter(schemas, options)
	return func() record.Encoder { return schema.NewEncoder(writer) }, nil
}

func connectOptions(f *config.Format) connectjson.Options {
	return connectjson.Options{Envelope: f.Envelope, NumericDecimals: f.DecimalFormat == "numeric", ReplaceNullWithDefault: f.ReplaceNullWithDefault}
}

func schemaText(f *config.Format) (string, error) {
	if f.SchemaFile == "" {
		return f.Schema, nil
	}
	text, err := os.ReadFile(f.SchemaFile)
	if err == nil && slices.Contains(text, 0) {
		err = fmt.Errorf("%s is not UTF-8 text; save it as that", f.SchemaFile)
	} else if err == nil && strings.TrimSpace(string(text)) == "" {
		err = fmt.Errorf("%s is empty; write the schema into it", f.SchemaFile)
	}
	return strings.TrimPrefix(string(text), "\ufeff"), err
}

func fixedSchema(f *config.Format) (schema.Schema, error) {
	text, err := schemaText(f)
	if err != nil {
		return nil, err
	}
	language := languages[f.Type]
	parsed, err := language.Parse(&schema.Source{Type: language.Type, Text: text})
	if err == nil {
		parsed, err = schema.Select(parsed, f.Message)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cmp.Or(f.SchemaFile, "schema"), err)
	}
	return parsed, nil
}
