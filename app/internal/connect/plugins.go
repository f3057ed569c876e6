package connect

import (
	"fmt"
	"slices"
	"strings"

	"sluice/components/suggest"
)

// Plugin is a class that a config may name.
type Plugin struct {
	Class string
	// Type is source, sink, transformation, predicate, converter or header_converter.
	Type string
	Keys []Key

	// translate writes the plugin's part of the Pipeline.
	translate func(t *translation, v values)
}

// The types of plugins.
const (
	Source          = "source"
	Sink            = "sink"
	transformation  = "transformation"
	predicate       = "predicate"
	converter       = "converter"
	headerConverter = "header_converter"
)

// Plugins lists all, connectors first.
func Plugins() []Plugin {
	return slices.Concat([]Plugin{mongoSink(), rabbitSource()}, transformPlugins(), predicatePlugins(), converterPlugins())
}

// IsConnector reports whether it is a source or a sink.
func (p Plugin) IsConnector() bool { return p.Type == Source || p.Type == Sink }

// answersTo takes the class, or its simple name with or without the name of its kind.
func (p Plugin) answersTo(name string) bool {
	simple := p.Class[strings.LastIndexByte(p.Class, '.')+1:]
	return name == p.Class || name == simple || name+"Connector" == simple || name+"Converter" == simple
}

// Find gives the plugin of that name and one of those types, or of any if there are none.
func Find(name string, types ...string) (Plugin, error) {
	var known []string
	for _, p := range Plugins() {
		if len(types) > 0 && !slices.Contains(types, p.Type) {
			continue
		}
		if p.answersTo(strings.TrimSpace(name)) {
			return p, nil
		}
		known = append(known, p.Class)
	}
	return Plugin{}, fmt.Errorf("sluice has no such class (the nearest is %s); it has %s", suggest.Nearest(name, known), strings.Join(known, ", "))
}

// ConnectorOf gives the plugin that a config names.
func ConnectorOf(config Config) (Plugin, error) {
	name, given := config[classKey]
	if !given {
		return Plugin{}, fmt.Errorf("the connector config contains no connector type; set %s", classKey)
	}
	plugin, err := Find(name, Source, Sink)
	if err != nil {
		return plugin, fmt.Errorf("%s is %q, and %w", classKey, name, err)
	}
	return plugin, nil
}

// AllKeys adds to a connector's own keys those that every connector has.
func (p Plugin) AllKeys() []Key {
	if !p.IsConnector() {
		return p.Keys
	}
	return slices.Concat(p.Keys, commonKeys, errorKeys)
}
