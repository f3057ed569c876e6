package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func withSteps(steps string) files {
	return withKafka(edit("topic: orders", "topic: $source") + "  transforms: " + steps + "\n")
}

func TestMistakesInTransforms(t *testing.T) {
	for step, want := range map[string]string{
		`{of: key}`:                                       ": names no operation",
		`{select: [a], hoist: b}`:                         ": holds both select and hoist",
		`{selct: [a]}`:                                    ".selct: unknown setting",
		`{select: []}`:                                    ".select: is empty",
		`{rename: {a: c, b: c}}`:                          ".rename.b: gets the same name",
		`{rename: {a: ""}}`:                               ".rename.a: has no new name",
		`{discard: false}`:                                ".discard: does nothing",
		`{filter: "true", of: key}`:                       ".of: does not go with filter",
		`{keyToField: {}, of: key}`:                       ".of: does not go with keyToField",
		`{filter: "valu.a"}`:                              ".filter: not valid CEL at column 1: undeclared reference to 'valu'",
		`{filter: "offset + 1"}`:                          ".filter: gives int; write an expression that gives bool",
		`{filter: "source.matches('(')"}`:                 ".filter: not valid CEL",
		`{route: {expression: "offset > 1"}}`:             ".route.expression: gives bool",
		`{route: {to: "$topic"}}`:                         ".route.to: holds an unknown '$' word",
		`{route: {to: "$timestamp"}}`:                     ".route.to: holds an unknown '$' word",
		`{route: {to: a, expression: key}}`:               ".route: needs exactly one of",
		`{route: {pattern: a}}`:                           ".route.replacement: goes with pattern",
		`{route: {pattern: a, replacement: $1}}`:          ".route.pattern: the replacement names a group",
		`{discard: true, when: {source: "(?!a).*"}}`:      ".when.source: not a regular expression",
		`{discard: true, when: {source: "[a&&b]"}}`:       ".when.source: '&&'",
		`{discard: true, when: {source: a, header: b}}`:   ".when: takes exactly one",
		"{extract: {path: 'a.`b'}}":                       ".extract.path: a backtick is not closed",
		`{insert: {field: a}}`:                            ".insert: needs exactly one of from, value",
		`{valueToKey: {fields: [a, a]}}`:                  ".valueToKey.fields: names a field twice",
		`{convertTime: {to: string}}`:                     ".convertTime.format: is needed",
		`{convertTime: {to: unix, format: yyyy-MM-ddTH}}`: ".convertTime.format: T means nothing",
		`{fieldsToHeaders: {fields: [a], headers: []}}`:   ".fieldsToHeaders.headers: names 0 headers for 1",
	} {
		requireMistakes(t, withSteps("["+step+"]"), "p.yaml:11: spec.transforms[0]"+want)
	}
	requireMistakes(t, withKafka(orders+"  transforms: [route: {to: a}]\n"),
		"p.yaml:11: spec.transforms[0].route: has no effect, as sink.pubsub.topic does not hold $source")
}

func TestWhichStepsChangeKeys(t *testing.T) {
	for steps, want := range map[string]bool{
		`[keyToField: {}, select: [a]]`:               false,
		`[{fieldsToHeaders: {fields: [a]}, of: key}]`: false,
		`[valueToKey: {fields: [a]}]`:                 true,
		`[{hoist: id, of: KEY}]`:                      true,
	} {
		assert.Equal(t, want, resolve(t, withSteps(steps), vault{}).ChangesKeys(), steps)
	}
}
