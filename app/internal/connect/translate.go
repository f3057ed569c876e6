package connect

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"sluice/app/internal/config"
	"sluice/app/internal/draft"
)

// Worker is what all connectors share.
type Worker struct {
	// PubSub and State name Components.
	PubSub, State string
	// Consumer, unless it is empty, names the Component that sinks read with.
	Consumer string
	// Defaults are the operator's own, for a connector that names no converter or no auto.offset.reset.
	Defaults        Config
	Providers       Providers
	NoTopicCreation bool
}

const (
	nameKey  = "name"
	classKey = "connector.class"
	tasksKey = "tasks.max"
)

var converterKeys = []Key{
	class("key.converter", "How keys are written or read."),
	class("value.converter", "How values are written or read."),
	class("header.converter", "Headers are passed on as text, so this may only be a converter that does the same."),
}

var commonKeys = slices.Concat([]Key{
	text(nameKey, "The connector's name.").required(),
	text(classKey, "The connector's class.").required(),
	number(tasksKey, 1, 1, maxInt, "How many tasks the status shows. Partitions run side by side whatever it says."),
}, converterKeys, []Key{
	list("transforms", "The aliases of the transforms, in order.").or(""),
	list("predicates", "The aliases of the predicates.").or(""),
	word("config.action.reload", "restart,none", "References are resolved again when the connector is restarted."),
})

var errorKeys = []Key{
	word("errors.tolerance", "none,all", "Whether a bad record stops its partition, or is put aside or skipped."),
	number("errors.retry.timeout", 0, -1, maxLong, "Not needed: an outage is always waited out."),
	number("errors.retry.delay.max.ms", 60000, 0, maxLong, "Not needed: the wait between tries is at most 2 s."),
	flag("errors.log.enable", false, "Not needed: a bad record's place and cause are always logged."),
	flag("errors.log.include.messages", false, "Not needed: sluice peek shows a record, and the log never does."),
}

// translation is one connector on its way to a Pipeline.
type translation struct {
	*draft.Draft
	worker *Worker
	all    values
	// trusted tells the keys that come from the operator's own files.
	trusted    func(key string) bool
	key, value codec
	// conditions write the predicates, by the prefix of their keys.
	conditions map[string]func(draft.Section)
}

// Translation is the outcome of Translate. Pipeline is nil if the report has errors.
type Translation struct {
	Report
	Plugin   Plugin
	Pipeline *draft.Draft
}

// Translate fails only if the config names no known connector. A config that is not trusted reads
// only what the worker's Providers allow.
func (w *Worker) Translate(given Config, trusted bool) (*Translation, error) {
	plugin, err := ConnectorOf(given)
	if err != nil {
		return nil, err
	}
	result := &Translation{Plugin: plugin, Report: Report{Values: maps.Clone(given), Errors: map[string][]string{}}}
	v := values{Report: &result.Report, config: Config{}, parsed: map[string]string{}}
	all := maps.Clone(given)
	inherited := w.inherit(all)
	isTrusted := func(key string) bool { return trusted || inherited[key] }
	for key, value := range all {
		if v.config[key], err = w.Providers.Resolve(value, isTrusted(key)); err != nil {
			v.fail(key, "%v", err)
		}
	}
	if name, named := given[nameKey]; named {
		v.config[nameKey] = name // Everyone sees it, and finds the Pipeline by it.
	}
	v.read("Common", commonKeys).read("Error Handling", errorKeys).read(plugin.Type, plugin.Keys)

	t := &translation{Draft: draft.Pipeline(v.text(nameKey)), worker: w, all: v, trusted: isTrusted, conditions: map[string]func(draft.Section){}}
	t.readConverters()
	plugin.translate(t, v)
	t.In("state").Set("component", w.State, "")
	t.refuseOverrides()
	if len(result.Errors) == 0 {
		result.Pipeline = t.Draft
	}
	return result, nil
}

// copyTo sets a setting to a key's value, unless that is empty.
func copyTo(to draft.Section, setting string, v values, name string) {
	if value := v.text(name); value != "" {
		to.Set(setting, value, v.key(name))
	}
}

// refuseOverrides keeps records from going elsewhere, or under another identity, than the config says.
func (t *translation) refuseOverrides() {
	for key, value := range t.all.config {
		client, option, overrides := strings.Cut(key, ".override.")
		first, _, _ := strings.Cut(option, ".")
		if overrides && slices.Contains([]string{"bootstrap", "security", "sasl", "ssl"}, first) {
			t.all.fail(key, "all connectors use the brokers and credentials of Component %s; remove it, or write a Pipeline with a Component of its own", t.worker.PubSub)
		}
		if remedy := unsupported[client+"."+option]; remedy != "" && key != groupKey && strings.TrimSpace(value) != "" {
			t.all.fail(key, "%s", remedy)
		}
	}
}

// Check has the engine judge the Pipeline, and adds its mistakes to the report. The result is nil if there are any.
func (t *Translation) Check(ctx context.Context, appID string, beside *config.Resources, secrets config.SecretStores) (*config.Pipeline, error) {
	if t.Pipeline == nil {
		return nil, t.Err()
	}
	resources, err := config.Parse("", t.Pipeline.Text(), appID, beside)
	var pipelines []*config.Pipeline
	if err == nil {
		pipelines, err = resources.Pipelines(ctx, secrets)
	}
	if mistakes, ok := errors.AsType[config.Mistakes](err); ok {
		for _, m := range mistakes {
			t.fail(cmp.Or(t.Pipeline.Blame(m.Setting), classKey), "as %s: %s", strings.TrimPrefix(m.Setting, "spec."), m.Problem)
		}
		return nil, t.Err()
	}
	if err != nil {
		return nil, err
	}
	return pipelines[0], nil
}
