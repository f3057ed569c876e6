package connect

import (
	"slices"

	"sluice/app/internal/draft"
)

// predicateTests give, by class, the setting of a condition and the key that holds its value.
var predicateTests = []struct {
	class, setting string
	keys           []Key
}{
	{"HasHeaderKey", "header", []Key{text("name", "The header.").required()}},
	{"RecordIsTombstone", "tombstone", nil},
	{"TopicNameMatches", "source", []Key{text("pattern", "Must match the whole topic.").required()}},
}

func predicatePlugins() (plugins []Plugin) {
	for _, test := range predicateTests {
		plugins = append(plugins, Plugin{Class: transformsPackage + "predicates." + test.class, Type: predicate, Keys: test.keys, translate: func(t *translation, v values) {
			t.conditions[v.prefix] = func(to draft.Section) {
				if len(test.keys) == 0 {
					to.Set(test.setting, true, v.key("type"))
				} else {
					copyTo(to, test.setting, v, test.keys[0].Name)
				}
			}
		}})
	}
	return plugins
}

// transforms writes the steps of the connector's transforms.
func (t *translation) transforms() {
	t.eachAlias("predicates", "Predicates: ", predicate, nil)
	t.eachAlias("transforms", "Transforms: ", transformation, []Key{
		text("predicate", "The alias of the predicate that picks the records to transform."),
		flag("negate", false, "Whether the predicate picks the records to leave alone."),
	})
}

func (t *translation) eachAlias(listKey, group, pluginType string, shared []Key) {
	aliases := t.all.list(listKey)
	for i, alias := range aliases {
		if slices.Index(aliases, alias) < i {
			t.all.fail(listKey, "an alias is listed twice; remove one")
			continue
		}
		v := t.all.under(listKey+"."+alias+".").read(group+alias, append([]Key{class("type", "The class.").required()}, shared...))
		if v.text("type") == "" {
			continue
		}
		plugin, err := Find(v.text("type"), pluginType)
		if err != nil {
			v.fail("type", "%v", err)
			continue
		}
		plugin.translate(t, v.read(group+alias, plugin.Keys))
	}
}

// qualify gives a step the side and the predicate of its transform.
func (t *translation) qualify(step draft.Section, v values, onKey bool) {
	if onKey {
		step.Set("of", "key", v.key("type"))
	}
	// Without a schema there are no defaults, so the step stays as short as one would write it.
	if v.is(nullDefaultKey.Name) && t.hasSchemas() {
		step.Set("nullAsDefault", true, v.key(nullDefaultKey.Name))
	}
	alias := v.text("predicate")
	switch condition := t.conditions["predicates."+alias+"."]; {
	case alias == "" && v.given("negate"):
		v.fail("negate", "there is no predicate to negate; set %s", v.key("predicate"))
	case alias == "":
	case condition == nil:
		v.fail("predicate", "it is not among the predicates; list it in predicates, with its type")
	case v.is("negate"):
		condition(step.In("unless"))
	default:
		condition(step.In("when"))
	}
}
