package transform_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const messagesPerTrial = 25

func commas(names []string) string { return strings.Join(names, ",") }

// pairs make a setting of each Connect transform, and sluice's steps for it.
var pairs = map[string]func(g generator) (connect object, steps []object){
	"ReplaceField*": func(g generator) (object, []object) {
		exclude, include, old := g.names(1), g.names(5), g.names(2)
		renames, list := object{}, []string{}
		for i, name := range old {
			renames[name] = fmt.Sprint("new", i)
			list = append(list, fmt.Sprint(name, ":new", i))
		}
		return object{"exclude": commas(exclude), "include": commas(include), "renames": commas(list)},
			[]object{{"remove": exclude}, {"select": include}, {"rename": renames}}
	},
	"InsertField*": func(g generator) (object, []object) {
		required, static := pick(g, true, false), pick(g, "a", "s")
		suffix := map[bool]string{true: "!", false: "?"}[required]
		connect := object{"static.field": static, "static.value": "fixed text"}
		var steps []object
		for _, fact := range []string{"topic", "partition", "offset", "timestamp"} {
			connect[fact+".field"] = fact + suffix
			steps = append(steps, object{"insert": object{"field": fact, "from": strings.Replace(fact, "topic", "source", 1), "required": required}})
		}
		return connect, append(steps, object{"insert": object{"field": static, "value": "fixed text"}})
	},
	"MaskField*": func(g generator) (object, []object) {
		fields := g.names(2)
		connect, step := object{"fields": commas(fields)}, object{"fields": fields}
		if replacement := pick(g, "", "", "***", "300", "1.25"); replacement != "" {
			connect["replacement"], step["replacement"] = replacement, replacement
		}
		return connect, []object{{"mask": step}}
	},
	"Cast*": func(g generator) (object, []object) {
		var spec []string
		var steps []object
		for _, name := range g.names(2) {
			to := pick(g, castTypes...)
			spec, steps = append(spec, name+":"+to), append(steps, object{"cast": object{"to": to, "fields": []string{name}}})
		}
		return object{"spec": commas(spec)}, steps
	},
	"Cast* of the whole": func(g generator) (object, []object) {
		to := pick(g, castTypes...)
		return object{"spec": to}, []object{{"cast": object{"to": to}}}
	},
	"Flatten*": func(g generator) (object, []object) {
		delimiter := pick(g, ".", "__")
		return object{"delimiter": delimiter}, []object{{"flatten": object{"delimiter": delimiter}}}
	},
	"ExtractField*": func(g generator) (object, []object) {
		if name := pick(g, fieldNames...); g.IntN(2) == 0 {
			return object{"field": name}, []object{{"extract": object{"field": name}}}
		}
		path := pick(g, paths...)
		return object{"field": path, "field.syntax.version": "V2"}, []object{{"extract": object{"path": path}}}
	},
	"HoistField*": func(generator) (object, []object) { return object{"field": "w"}, []object{{"hoist": "w"}} },
	"SetSchemaMetadata*": func(generator) (object, []object) {
		return object{"schema.name": "new.Name", "schema.version": 7}, []object{{"setSchema": object{"name": "new.Name", "version": 7}}}
	},
	"HeaderFrom*": func(g generator) (object, []object) {
		fields, operation := g.names(2), pick(g, "copy", "move")
		headers := []string{"h", "x"}[:len(fields)]
		return object{"fields": commas(fields), "headers": commas(headers), "operation": operation},
			[]object{{"fieldsToHeaders": object{"fields": fields, "headers": headers, "move": operation == "move"}}}
	},
	"ValueToKey": func(g generator) (object, []object) {
		if fields := g.names(2); g.IntN(2) == 0 {
			return object{"fields": commas(fields)}, []object{{"valueToKey": object{"fields": fields}}}
		}
		path := pick(g, paths...)
		return object{"fields": path, "field.syntax.version": "V2"}, []object{{"valueToKey": object{"paths": []string{path}}}}
	},
	"InsertHeader": func(g generator) (object, []object) {
		value := pick(g, "text", "12", "true", "two words")
		return object{"header": "h", "value.literal": value}, []object{{"addHeader": object{"name": "h", "value": value}}}
	},
	"DropHeaders": func(generator) (object, []object) {
		return object{"headers": "h,z"}, []object{{"removeHeaders": []string{"h", "z"}}}
	},
	"RegexRouter": func(g generator) (object, []object) {
		r := pick(g, [2]string{`(.*)`, `$1_x`}, [2]string{`shop\.(?<rest>.+)`, `${rest}.$0`}, [2]string{`order`, `no`},
			[2]string{`(\w+)\.(\w+)(\..*)?`, `$2$3\-$10`}, [2]string{`a|ab`, `x`}, [2]string{`(?i)(.*?)S`, `$1`}, [2]string{`(.*?)`, `x$1`})
		return object{"regex": r[0], "replacement": r[1]}, []object{{"route": object{"pattern": r[0], "replacement": r[1]}}}
	},
	"TimestampRouter": func(g generator) (object, []object) {
		format := pick(g, "yyyyMMdd", "YYYY.ww", "yy-MMM-d'h'H")
		return object{"topic.format": "${timestamp}_${topic}.${topic}", "timestamp.format": format},
			[]object{{"route": object{"to": "$time_$source.$source", "timeFormat": format}}}
	},
	"Filter": func(generator) (object, []object) { return object{}, []object{{"discard": true}} },
}

var (
	castTypes = []string{"int8", "int16", "int32", "int64", "float32", "float64", "boolean", "string", "string"}
	paths     = []string{"a", "a.b", "b.`é.x`", "`é.x`.c", "c.d.a"}
)

// trial adds, at random, a side, a predicate and the treatment of defaults to a pair.
func (g generator) trial(name string, schemas bool) trial {
	connect, steps := pairs[name](g)
	class, variant, sided := strings.Cut(name, "*")
	more := object{}
	if sided {
		side := pick(g, "Key", "Value")
		class, more["of"] = class+"$"+side, side
	}
	if class == "ValueToKey" || sided && !strings.HasPrefix(class, "Hoist") {
		replace := pick(g, true, false) || strings.HasPrefix(class, "Flatten")
		connect["replace.null.with.default"], more["nullAsDefault"] = replace, replace
	}
	if class == "Filter" || g.IntN(4) == 0 {
		which := g.IntN(3)
		connect["predicate"] = []object{{"type": "TopicNameMatches", "pattern": `shop\..*s`}, {"type": "HasHeaderKey", "name": "h"}, {"type": "RecordIsTombstone"}}[which]
		word := pick(g, "when", "unless")
		if more[word] = []object{{"source": `shop\..*s`}, {"header": "h"}, {"tombstone": true}}[which]; word == "unless" {
			connect["negate"] = true
		}
	}
	connect["type"] = class
	for _, step := range steps {
		maps.Copy(step, more)
	}
	t := trial{Schemas: schemas, Connect: []object{connect}, Steps: steps}
	for range messagesPerTrial {
		t.Messages = append(t.Messages, g.message(func() *string { return g.body(schemas, variant != "") }))
	}
	return t
}

// chain joins trials, so that a step also meets what others have made.
func (g generator) chain(schemas bool) (t trial) {
	names := []string{"ReplaceField*", "HoistField*", "ValueToKey", "RegexRouter", "DropHeaders", "InsertHeader", "Flatten*"}
	for _, i := range g.Perm(len(names))[:3] {
		next := g.trial(names[i], schemas)
		t = trial{schemas, append(t.Connect, next.Connect...), append(t.Steps, next.Steps...), next.Messages}
	}
	return t
}

// trials gives rounds of each sort, with and without schemas, by the sort's name.
func (g generator) trials(rounds int) (names []string, all []trial) {
	for round := range 2 * rounds {
		schemas := round%2 == 1
		for _, name := range slices.Sorted(maps.Keys(pairs)) {
			names, all = append(names, name), append(all, g.trial(name, schemas))
		}
		names = append(names, "TimestampConverter", "TimestampConverter", "a chain")
		all = append(all, g.times(schemas), g.times(schemas), g.chain(schemas))
	}
	return names, all
}
