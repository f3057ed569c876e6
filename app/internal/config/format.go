package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"sluice/components/kafkaconf"
)

// The values of Format.Type.
const (
	FormatJSON        = "json"
	FormatConnectJSON = "connect-json"
	FormatString      = "string"
	FormatBytes       = "bytes"
	FormatAvro        = "avro"
	FormatJSONSchema  = "json-schema"
	FormatProtobuf    = "protobuf"
)

// Format is a word, or a map with that word as its type.
type Format struct {
	Type       string `key:"type" enum:"json,connect-json,string,bytes,avro,json-schema,protobuf" default:"json" doc:"The format; see [Formats](formats.md)."`
	SchemaFile string `key:"schemaFile" is:"path" doc:"A file with the one schema of all records, relative to the YAML file. A source then reads records that name no schema."`
	Schema     string `key:"schema" doc:"In place of 'schemaFile', the schema's text."`
	Message    string `key:"message" doc:"The Protobuf message of 'schemaFile' or of the latest version; by default the first."`

	Registry     Registry `key:"registry" enum:"true,false" default:"true" doc:"The schema registry; by default that of the Kafka Component. With 'false' a sink writes no schema id."`
	Subject      string   `key:"subject" doc:"The subject that a sink writes under, with '$topic' and '$record' for the topic and the record's name; by default '$topic-key' or '$topic-value'."`
	UseLatest    bool     `key:"useLatest" default:"false" doc:"Write with the subject's latest version, and register nothing."`
	AutoRegister bool     `key:"autoRegister" default:"true" doc:"Whether a sink may register a schema that its subject lacks."`

	Envelope               bool   `key:"envelope" default:"true" doc:"Whether 'connect-json' is an object of schema and payload, as with 'schemas.enable' in Kafka Connect."`
	DecimalFormat          string `key:"decimalFormat" enum:"base64,numeric" default:"base64" doc:"How 'connect-json' writes a decimal."`
	ReplaceNullWithDefault bool   `key:"replaceNullWithDefault" default:"true" doc:"Whether 'connect-json' puts a field's default in place of null."`
}

func (f *Format) setWord(word string) { f.Type = word }

// HasSchema reports whether the settings fix the schema.
func (f *Format) HasSchema() bool { return f.SchemaFile != "" || f.Schema != "" }

// SchemaText gives the schema that the settings fix.
func (f *Format) SchemaText() (string, error) {
	if f.SchemaFile == "" {
		return f.Schema, nil
	}
	text, _, err := readText(f.SchemaFile)
	switch {
	case err != nil:
		return "", err
	case strings.ContainsRune(text, 0) || !utf8.ValidString(text):
		return "", errors.New("not UTF-8 text; save it as that")
	case strings.TrimSpace(text) == "":
		return "", errors.New("the file is empty; write the schema into it")
	}
	return text, nil
}

// formats gives the format settings of the source and the sink, by their paths. One that is not given is nil.
func (p *Pipeline) formats() map[string]*Format {
	all := map[string]*Format{}
	for end, holder := range map[string]any{"source": &p.Source, "sink": &p.Sink} {
		kind, settings := chosen[part](holder)
		if settings == nil {
			continue
		}
		for field, value := range reflect.ValueOf(settings).Elem().Fields() {
			if field.Type == reflect.TypeFor[*Format]() {
				all[end+"."+kind+"."+field.Tag.Get("key")] = value.Interface().(*Format)
			}
		}
	}
	return all
}

// Format gives the keyFormat or valueFormat of the source or the sink, or nil if it is not given.
func (p *Pipeline) Format(end, setting string) *Format {
	for path, f := range p.formats() {
		if strings.HasPrefix(path, end+".") && strings.HasSuffix(path, "."+setting) {
			return f
		}
	}
	return nil
}

// CheckSchemas has parse read each schema that a Pipeline fixes, unless that takes a reference, and
// finds the formats that have no schemas at all. err is Mistakes.
func (r *Resources) CheckSchemas(parse func(*Format) error) error {
	var mistakes Mistakes
	for _, doc := range r.pipelines {
		p, _ := r.decodePipeline(doc, &mistakes, nil)
		for path, f := range p.formats() {
			s := section{p.origin, join("spec", path), &mistakes}
			if f != nil && f.TakesRegistry() && !s.given("schema") && !s.given("schemaFile") && !r.mayKnowRegistry(p) {
				s.fail("", "%s", f.LacksSchemas())
			}
			if f == nil || !f.HasSchema() || !s.known("type") || !s.known("message") {
				continue
			}
			if err := parse(f); err != nil && f.SchemaFile != "" {
				s.fail("schemaFile", "%v", err)
			} else if err != nil {
				s.fail("schema", "%v", err)
			}
		}
	}
	return mistakes.err()
}

// mayKnowRegistry is false only if no Kafka Component and no format of the Pipeline names one.
func (r *Resources) mayKnowRegistry(p *Pipeline) bool {
	for path := range p.formats() {
		if (section{origin: p.origin, path: join("spec", path)}).given("registry.url") {
			return true
		}
	}
	return len(r.Components) == 0 || slices.ContainsFunc(r.Components, func(c *Component) bool {
		address, known := c.literal("schemaRegistryURL")
		return address != "" || !known
	})
}

// LacksSchemas says what to do about a format that has neither a schema nor a registry.
func (f *Format) LacksSchemas() error {
	return fmt.Errorf("%s needs its schemas; add schemaRegistryURL to the Kafka Component, or give the format a registry or a schemaFile", f.Type)
}

var registryFormats = []string{FormatAvro, FormatJSONSchema, FormatProtobuf}

// TakesRegistry reports whether a schema registry can hold the format's schemas.
func (f *Format) TakesRegistry() bool { return slices.Contains(registryFormats, f.Type) }

func (f *Format) validate(s section) {
	if !s.known("type") {
		return
	}
	reading := strings.Contains("."+s.path, ".source.")
	connect, fixed := f.Type == FormatConnectJSON, s.given("schemaFile") || s.given("schema")
	refuse := func(when bool, reason string, keys ...string) {
		for _, key := range keys {
			if when && s.given(key) && !s.unknown[join(s.path, key)] {
				s.failAnyway(key, "has no effect %s; remove it", reason)
				s.unknown[join(s.path, key)] = true
			}
		}
	}
	withType := "with type " + f.Type
	refuse(!f.TakesRegistry(), withType, "registry", "subject", "useLatest", "autoRegister")
	refuse(!f.TakesRegistry() && !connect, withType, "schemaFile", "schema")
	refuse(!connect, withType, "envelope", "decimalFormat", "replaceNullWithDefault")
	refuse(f.Type != FormatProtobuf, withType, "message")
	refuse(reading, "on reading", "subject", "useLatest", "autoRegister", "decimalFormat")
	refuse(!reading && connect, "on writing connect-json", "schemaFile", "schema")
	refuse(s.given("schemaFile"), "beside schemaFile", "schema")
	refuse(fixed && f.UseLatest, "beside a fixed schema", "useLatest")
	refuse(fixed && reading && !f.Registry.Disabled, "on reading with a fixed schema", "registry")
	refuse(!fixed && !f.UseLatest && s.known("useLatest"), "without schemaFile or useLatest", "message")
	refuse(f.Registry.Disabled, "without a registry", "subject", "autoRegister")
	if f.Registry.Disabled && !fixed {
		s.fail("registry", "is false, so nothing tells the schema; add schemaFile")
	}
}

// Registry is true, false or a schema registry's address and login.
type Registry struct {
	Disabled bool
	URL      string `key:"url" doc:"The registry's http or https address, with commas between several."`
	Username Secret `key:"username" doc:"For basic authentication."`
	Password Secret `key:"password" doc:"For basic authentication."`
	Token    Secret `key:"token" doc:"A bearer token, in place of 'username' and 'password'."`
	TLS      *TLS   `key:"tls" enum:"true,false" doc:"Certificates for an https address."`
}

func (r *Registry) setWord(word string) { r.Disabled = word == "false" }

// URLs lists the addresses.
func (r *Registry) URLs() []string {
	return strings.FieldsFunc(r.URL, func(c rune) bool { return c == ',' || c == ' ' })
}

func (r *Registry) validate(s section) {
	if !s.given("url") && slices.ContainsFunc([]string{"username", "password", "token", "tls"}, s.given) {
		s.fail("url", "is missing; add it, or give the login in the Kafka Component")
	}
	for _, address := range r.URLs() {
		if !kafkaconf.IsRegistryURL(address) {
			s.fail("url", "is not an address like https://registry:8081; a login goes in username and password")
		}
	}
	if s.given("username") != s.given("password") {
		s.failAnyway("", "has only one of username and password; give both")
	}
	if s.given("token") && s.given("username") {
		s.failAnyway("token", "given together with username; keep one login")
	}
}
