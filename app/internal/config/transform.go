package config

import "slices"

// Transform is one step: exactly one operation, and the settings that say where and when it applies.
type Transform struct {
	KeyToField      *KeyToField       `key:"keyToField" doc:"Copies the key into a field of the value, as text."`
	Rename          map[string]string `key:"rename" doc:"Renames fields, as '{old: new}', all at once."`
	Select          []string          `key:"select" doc:"Keeps only these fields, in the order that they had."`
	Remove          []string          `key:"remove" doc:"Removes these fields."`
	Insert          *Insert           `key:"insert" doc:"Sets a field to fixed text, a fact about the record, or the present time."`
	Mask            *Mask             `key:"mask" doc:"Blanks or replaces fields."`
	Cast            *Cast             `key:"cast" doc:"Changes the type of fields, or of the whole."`
	ConvertTime     *ConvertTime      `key:"convertTime" doc:"Converts between text, Unix numbers, dates, times and timestamps."`
	Flatten         *Flatten          `key:"flatten" doc:"Lifts nested fields to the top, with joined names."`
	Extract         *Extract          `key:"extract" doc:"Replaces an object by one of its fields."`
	Hoist           string            `key:"hoist" doc:"Wraps the whole in an object, as the field of this name."`
	SetSchema       *SetSchema        `key:"setSchema" doc:"Sets the name or version of the schema."`
	ValueToKey      *ValueToKey       `key:"valueToKey" doc:"Replaces the key by an object of fields of the value."`
	FieldsToHeaders *FieldsToHeaders  `key:"fieldsToHeaders" doc:"Copies or moves fields to headers."`
	AddHeader       *AddHeader        `key:"addHeader" doc:"Appends a header."`
	RemoveHeaders   []string          `key:"removeHeaders" doc:"Removes all headers of these names."`
	Route           *Route            `key:"route" doc:"Changes what '$source' stands for in the sink."`
	Filter          string            `key:"filter" doc:"Keeps only the records for which this CEL expression is true."`
	Discard         bool              `key:"discard" doc:"Leaves out the records that 'when' or 'unless' picks."`

	Of            string     `key:"of" enum:"value,key" default:"value" doc:"Whether a step on fields works on the value or on the key."`
	At            string     `key:"at" doc:"The path, like 'customer.address', of a nested part to work on, in each item of any array on the way. A record without it passes."`
	When          *Condition `key:"when" is:"oneOf" doc:"Applies the step only to the records that match."`
	Unless        *Condition `key:"unless" is:"oneOf" doc:"Applies the step only to the records that do not match."`
	NullAsDefault bool       `key:"nullAsDefault" default:"false" doc:"Reads a null field as the default that its schema gives."`
}

// Condition holds exactly one test of a record.
type Condition struct {
	Source     string `key:"source" doc:"A regular expression that matches all of what '$source' stands for at this step."`
	Header     string `key:"header" doc:"The name of a header that the record has."`
	Tombstone  bool   `key:"tombstone" doc:"Whether the value is null."`
	Expression string `key:"expression" doc:"A CEL expression that is true."`
}

// KeyToField copies the key into the value.
type KeyToField struct {
	Field     string `key:"field" default:"kafkaKey" doc:"The field to set."`
	Delimiter string `key:"delimiter" is:"exact" default:"-" doc:"Stands between the parts of a key that is an object or array."`
}

// Insert sets one field.
type Insert struct {
	Field    string `key:"field" is:"required" doc:"The field to set."`
	From     string `key:"from" enum:"source,partition,offset,timestamp,now" doc:"What '$source' stands for, the record's partition number, offset or time, or the present in Unix milliseconds."`
	Value    string `key:"value" is:"exact" doc:"Fixed text, in place of 'from'."`
	Required bool   `key:"required" default:"false" doc:"In a schema, the new field is not optional."`
}

// Mask hides fields.
type Mask struct {
	Fields      []string `key:"fields" is:"required" doc:"The fields."`
	Replacement string   `key:"replacement" is:"exact" doc:"For text and numbers. By default a field becomes zero, false or empty."`
}

// Cast changes types.
type Cast struct {
	To     string   `key:"to" is:"required" enum:"int8,int16,int32,int64,float32,float64,boolean,string" doc:"The new type."`
	Fields []string `key:"fields" doc:"The fields; by default the whole is cast."`
}

// ConvertTime changes how a point in time is held.
type ConvertTime struct {
	To        string `key:"to" is:"required" enum:"string,unix,date,time,timestamp" doc:"The new type."`
	Field     string `key:"field" doc:"The field; by default the whole is converted."`
	Format    string `key:"format" is:"exact" doc:"How text is read and written: a pattern of Java's SimpleDateFormat, in UTC."`
	Precision string `key:"precision" enum:"seconds,milliseconds,microseconds,nanoseconds" default:"milliseconds" doc:"The unit in which numbers are read and written."`
}

// Flatten undoes nesting.
type Flatten struct {
	Delimiter string `key:"delimiter" is:"exact" default:"." doc:"Stands between the names."`
}

// Extract takes one field.
type Extract struct {
	Field string `key:"field" doc:"The name of the field."`
	Path  string `key:"path" doc:"In place of 'field': names joined by dots. Backticks quote a name that holds one."`
}

// SetSchema names a schema.
type SetSchema struct {
	Name    string `key:"name" doc:"The new name."`
	Version int    `key:"version" range:"1..2147483647" doc:"The new version."`
}

// ValueToKey makes a key.
type ValueToKey struct {
	Fields []string `key:"fields" doc:"The names of the fields."`
	Paths  []string `key:"paths" doc:"In place of 'fields': names joined by dots. Each path, as written, names its field of the key."`
}

// FieldsToHeaders makes headers.
type FieldsToHeaders struct {
	Fields  []string `key:"fields" is:"required" doc:"The fields."`
	Headers []string `key:"headers" doc:"A header for each field; by default of the same name."`
	Move    bool     `key:"move" default:"false" doc:"Also removes the fields."`
}

// AddHeader is a fixed header.
type AddHeader struct {
	Name  string `key:"name" is:"required" doc:"Its name."`
	Value string `key:"value" is:"required,exact" doc:"Its text."`
}

// Route gives records another name: by To, by Pattern and Replacement, or by Expression.
type Route struct {
	To          string `key:"to" doc:"The new name. '$source' stands for the old one and '$time' for the record's time."`
	TimeFormat  string `key:"timeFormat" default:"yyyyMMdd" doc:"How '$time' is written: a pattern of Java's SimpleDateFormat, in UTC."`
	Pattern     string `key:"pattern" doc:"In place of 'to': a regular expression. A name that it does not match in full stays."`
	Replacement string `key:"replacement" doc:"The new name for 'pattern', with groups as in Java: '$1', '${name}'."`
	Expression  string `key:"expression" doc:"In place of 'to': a CEL expression that gives the new name."`
}

// ChangesKeys reports whether a step may give a record another key.
func (p *Pipeline) ChangesKeys() bool {
	return slices.ContainsFunc(p.Transforms, func(t Transform) bool {
		onlyReads := t.FieldsToHeaders != nil && !t.FieldsToHeaders.Move
		return t.ValueToKey != nil || t.Of == "key" && !onlyReads
	})
}

// Routes reports whether a step may change what $source stands for.
func (p *Pipeline) Routes() bool {
	return slices.ContainsFunc(p.Transforms, func(t Transform) bool { return t.Route != nil })
}
