package connect

import (
	"slices"
	"strings"

	"sluice/app/internal/draft"
)

const transformsPackage = "org.apache.kafka.connect.transforms."

// step adds a step to the Pipeline, with the condition and the side of its transform.
type step func() draft.Section

// transformClass is a class that becomes some steps.
type transformClass struct {
	name string
	// sided ones come as $Key and $Value.
	sided bool
	keys  []Key
	write func(add step, v values)
}

var (
	nullDefaultKey = flag("replace.null.with.default", true, "Whether a null field is read as its schema's default.")
	syntaxKey      = word("field.syntax.version", "V1,V2", "V2 reads a name as a path with dots.")
)

func transformTable() []transformClass {
	return []transformClass{
		{"com.github.eladleev.kafka.connect.transform.keytofield.KeyToFieldTransform", false, []Key{
			text("field.name", "The field that gets the key.").or("kafkaKey"),
			text("field.delimiter", "Stands between the parts of a key.").or("-"),
			number("schema.cache.size", 16, 1, maxInt, "Not needed."),
		}, func(add step, v values) {
			to := add().In("keyToField")
			copyTo(to, "field", v, "field.name")
			to.Set("delimiter", v.text("field.delimiter"), v.key("field.delimiter"))
		}},
		{"Cast", true, []Key{list("spec", "field:type pairs, or one type for the whole.").required(), nullDefaultKey}, writeCast},
		{"DropHeaders", false, []Key{list("headers", "The headers to remove.").required()}, func(add step, v values) {
			add().Set("removeHeaders", v.list("headers"), v.key("headers"))
		}},
		{"ExtractField", true, []Key{text("field", "The field to keep.").required(), syntaxKey, nullDefaultKey}, func(add step, v values) {
			copyTo(add().In("extract"), bySyntax(v, "field", "path"), v, "field")
		}},
		{"Filter", false, nil, func(add step, _ values) { add().Set("discard", true, "") }},
		{"Flatten", true, []Key{text("delimiter", "Stands between the names.").or(".")}, func(add step, v values) {
			add().In("flatten").Set("delimiter", v.text("delimiter"), v.key("delimiter"))
		}},
		{"HeaderFrom", true, []Key{
			list("fields", "The fields.").required(), list("headers", "A header for each field.").required(),
			word("operation", "move,copy", "Whether the fields are also removed.").required(), nullDefaultKey,
		}, func(add step, v values) {
			to := add().In("fieldsToHeaders")
			to.Set("fields", v.list("fields"), v.key("fields"))
			to.Set("headers", v.list("headers"), v.key("headers"))
			to.Set("move", v.text("operation") == "move", v.key("operation"))
		}},
		{"HoistField", true, []Key{text("field", "The field that holds the whole.").required()}, func(add step, v values) {
			copyTo(add(), "hoist", v, "field")
		}},
		{"InsertField", true, []Key{
			text("topic.field", "A field for the topic."), text("partition.field", "A field for the partition."),
			text("offset.field", "A field for the offset."), text("timestamp.field", "A field for the record's time."),
			text("static.field", "A field for static.value."), text("static.value", "Fixed text."), nullDefaultKey,
		}, writeInsertField},
		{"InsertHeader", false, []Key{text("header", "The header's name.").required(), text("value.literal", "Its text.").required()}, func(add step, v values) {
			to := add().In("addHeader")
			copyTo(to, "name", v, "header")
			copyTo(to, "value", v, "value.literal")
		}},
		{"MaskField", true, []Key{list("fields", "The fields.").required(), text("replacement", "For text and numbers."), nullDefaultKey}, func(add step, v values) {
			to := add().In("mask")
			to.Set("fields", v.list("fields"), v.key("fields"))
			copyTo(to, "replacement", v, "replacement")
		}},
		{"RegexRouter", false, []Key{text("regex", "Must match the whole topic.").required(), text("replacement", "The new topic.").required()}, func(add step, v values) {
			to := add().In("route")
			copyTo(to, "pattern", v, "regex")
			copyTo(to, "replacement", v, "replacement")
		}},
		{"ReplaceField", true, []Key{
			list("exclude", "Fields to remove.").or(""), list("include", "The only fields to keep.").or(""), list("renames", "old:new pairs.").or(""),
			list("blacklist", "The former name of exclude."), list("whitelist", "The former name of include."), nullDefaultKey,
		}, writeReplaceField},
		{"SetSchemaMetadata", true, []Key{text("schema.name", "The new name."), text("schema.version", "The new version."), nullDefaultKey}, func(add step, v values) {
			to := add().In("setSchema")
			copyTo(to, "name", v, "schema.name")
			copyTo(to, "version", v, "schema.version")
		}},
		{"TimestampConverter", true, []Key{
			word("target.type", "string,unix,Date,Time,Timestamp", "The new type.").required(), text("field", "The field; by default the whole.").or(""),
			text("format", "A SimpleDateFormat pattern.").or(""), word("unix.precision", "milliseconds,seconds,microseconds,nanoseconds", "The unit of numbers."), nullDefaultKey,
		}, func(add step, v values) {
			to := add().In("convertTime")
			to.Set("to", strings.ToLower(v.text("target.type")), v.key("target.type"))
			copyTo(to, "field", v, "field")
			copyTo(to, "format", v, "format")
			copyTo(to, "precision", v, "unix.precision")
		}},
		{"TimestampRouter", false, []Key{
			text("topic.format", "The new topic.").or("${topic}-${timestamp}"), text("timestamp.format", "A SimpleDateFormat pattern.").or("yyyyMMdd"),
		}, func(add step, v values) {
			to := add().In("route")
			to.Set("to", strings.NewReplacer("${topic}", "$source", "${timestamp}", "$time").Replace(v.text("topic.format")), v.key("topic.format"))
			copyTo(to, "timeFormat", v, "timestamp.format")
		}},
		{"ValueToKey", false, []Key{list("fields", "The fields of the key.").required(), syntaxKey, nullDefaultKey}, func(add step, v values) {
			add().In("valueToKey").Set(bySyntax(v, "fields", "paths"), v.list("fields"), v.key("fields"))
		}},
	}
}

func bySyntax(v values, plain, dotted string) string {
	if v.text(syntaxKey.Name) == "V2" {
		return dotted
	}
	return plain
}

func writeCast(add step, v values) {
	for _, item := range v.list("spec") {
		to := add().In("cast")
		field, kind, named := strings.Cut(item, ":")
		if !named {
			kind = field
		}
		to.Set("to", strings.TrimSpace(kind), v.key("spec"))
		if named {
			to.Set("fields", []string{strings.TrimSpace(field)}, v.key("spec"))
		}
	}
}

func writeInsertField(add step, v values) {
	inserted := false
	for _, fact := range []string{"topic", "partition", "offset", "timestamp", "static"} {
		field := v.text(fact + ".field")
		if field == "" {
			continue
		}
		to := add().In("insert")
		name, required := strings.CutSuffix(field, "!")
		to.Set("field", strings.TrimSuffix(name, "?"), v.key(fact+".field"))
		switch inserted = true; {
		case fact == "topic":
			to.Set("from", "source", "")
		case fact != "static":
			to.Set("from", fact, "")
		case !v.given("static.value"):
			v.fail("static.value", "static.field needs it; add it")
		default:
			to.Set("value", v.text("static.value"), v.key("static.value"))
		}
		if required {
			to.Set("required", true, "")
		}
	}
	if !inserted {
		v.fail("static.field", "no field is to be inserted; set this or another *.field")
	}
}

func writeReplaceField(add step, v values) {
	if fields := slices.Concat(v.list("exclude"), v.list("blacklist")); len(fields) > 0 {
		add().Set("remove", fields, v.key("exclude"))
	}
	if fields := slices.Concat(v.list("include"), v.list("whitelist")); len(fields) > 0 {
		add().Set("select", fields, v.key("include"))
	}
	if renames := pairs(v, "renames", ":"); len(renames) > 0 {
		add().Set("rename", renames, v.key("renames"))
	}
}

// pairs reads a list of old and new names.
func pairs(v values, name, separator string) map[string]string {
	found := map[string]string{}
	for _, item := range v.list(name) {
		from, to, _ := strings.Cut(item, separator)
		if from, to = strings.TrimSpace(from), strings.TrimSpace(to); from == "" || to == "" || found[from] != "" {
			v.fail(name, "write each item as old%snew, and each old name once", separator)
		}
		found[from] = to
	}
	return found
}

func transformPlugins() (plugins []Plugin) {
	for _, one := range transformTable() {
		class, sides := one.name, []string{""}
		if !strings.Contains(class, ".") {
			class = transformsPackage + class
		}
		if one.sided {
			sides = []string{"$Key", "$Value"}
		}
		for _, side := range sides {
			plugins = append(plugins, Plugin{Class: class + side, Type: transformation, Keys: one.keys, translate: func(t *translation, v values) {
				var steps []draft.Section
				one.write(func() draft.Section {
					steps = append(steps, t.Append("transforms", v.key("type")))
					return steps[len(steps)-1]
				}, v)
				for _, s := range steps {
					t.qualify(s, v, side == "$Key")
				}
			}})
		}
	}
	return plugins
}
