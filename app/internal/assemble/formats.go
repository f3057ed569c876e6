package assemble

import (
	"cmp"
	"context"
	"fmt"
	"slices"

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
	usual config.Format
	// required says that the schema of text or bytes is not optional.
	required bool
}

func (a *Assembly) codecs(ctx context.Context) (c codecs, err error) {
	key := side{name: "key", header: record.KeySchemaHeader}
	if a.Settings.MapsAsConnect() {
		key.usual.Type = config.FormatString // even if it looks like JSON
	}
	value := side{name: "value", header: record.ValueSchemaHeader, usual: config.Format{Type: config.FormatJSON}, required: a.Settings.MapsAsConnect()}
	if c.keyDecoder, c.keyEncoder, c.keysDiffer, err = a.codec(ctx, key); err == nil {
		c.valueDecoder, c.valueEncoder, c.valuesDiffer, err = a.codec(ctx, value)
	}
	return c, err
}

func (a *Assembly) codec(ctx context.Context, s side) (decoder func() record.Decoder, encoder func() record.Encoder, differs bool, err error) {
	read, chosen := cmp.Or(a.Settings.Format("source", s.name+"Format"), &s.usual), a.Settings.Format("sink", s.name+"Format")
	write := cmp.Or(chosen, asRead(read))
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
	return decoder, encoder, write.Type != read.Type || chosen != nil && hasOptions || idsDiffer, nil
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
		return func() record.Decoder { return plain.String{Required: s.required} }, nil
	case config.FormatBytes:
		return func() record.Decoder { return plain.Bytes{Required: s.required} }, nil
	case config.FormatConnectJSON:
		options := connectOptions(f)
		var err error
		if f.HasSchema() {
			options.Schema, err = parseFixed(f, connectjson.ParseSchema)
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

// CheckSchemas reports the mistakes in the schemas that a folder's Pipelines fix. It connects to nothing.
func CheckSchemas(resources *config.Resources) error {
	return resources.CheckSchemas(func(f *config.Format) error {
		_, err := newDecoder(f, nil, side{})
		return err
	})
}

func fixedSchema(f *config.Format) (schema.Schema, error) {
	return parseFixed(f, func(text string) (schema.Schema, error) {
		language := languages[f.Type]
		parsed, err := language.Parse(&schema.Source{Type: language.Type, Text: text})
		if err != nil {
			return nil, err
		}
		return schema.Select(parsed, f.Message)
	})
}

func parseFixed[S any](f *config.Format, parse func(text string) (S, error)) (parsed S, _ error) {
	text, err := f.SchemaText()
	if err != nil {
		return parsed, fmt.Errorf("%s: %w", f.SchemaFile, err)
	}
	if parsed, err = parse(text); err != nil {
		return parsed, fmt.Errorf("%s is no valid %s schema: %w", cmp.Or(f.SchemaFile, "the text"), f.Type, err)
	}
	return parsed, nil
}
