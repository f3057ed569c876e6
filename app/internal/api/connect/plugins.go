package connect

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"sluice/app/internal/api/rest"
	"sluice/app/internal/connect"
)

type definition struct {
	Name          string   `json:"name"`
	Type          string   `json:"type"`
	Required      bool     `json:"required"`
	DefaultValue  *string  `json:"default_value"`
	Importance    string   `json:"importance"`
	Documentation string   `json:"documentation"`
	Group         *string  `json:"group"`
	OrderInGroup  int      `json:"order_in_group"`
	Width         string   `json:"width"`
	DisplayName   string   `json:"display_name"`
	Dependents    []string `json:"dependents"`
}

type value struct {
	Name              string   `json:"name"`
	Value             *string  `json:"value"`
	RecommendedValues []string `json:"recommended_values"`
	Errors            []string `json:"errors"`
	Visible           bool     `json:"visible"`
}

func definitionOf(k connect.Key, order int) definition {
	d := definition{
		Name: k.Name, Type: k.Type, Required: k.Required, DefaultValue: k.Default, Importance: "MEDIUM", Documentation: k.Doc,
		OrderInGroup: order, Width: "NONE", DisplayName: k.Name, Dependents: []string{},
	}
	if k.Required {
		d.Importance = "HIGH"
	}
	if k.Group != "" {
		d.Group = &k.Group
	}
	return d
}

func listPlugins(r *http.Request) (any, error) {
	all := []map[string]string{}
	for _, p := range connect.Plugins() {
		if p.IsConnector() || strings.EqualFold(r.URL.Query().Get("connectorsOnly"), "false") {
			all = append(all, map[string]string{"class": p.Class, "type": p.Type, "version": apiVersion})
		}
	}
	return all, nil
}

func pluginKeys(r *http.Request) (any, error) {
	plugin, err := connect.Find(r.PathValue("class"))
	if err != nil {
		return nil, rest.Failf(http.StatusNotFound, "Unknown plugin %s: %v", r.PathValue("class"), err)
	}
	all := []definition{}
	for i, k := range plugin.AllKeys() {
		all = append(all, definitionOf(k, i+1))
	}
	return all, nil
}

func (s *Server) validate(r *http.Request) (any, error) {
	var patch connect.Patch
	if err := readBody(r, &patch); err != nil {
		return nil, err
	}
	config, err := patch.Config()
	if err != nil {
		return nil, err
	}
	translation, err := s.Worker.Translate(config, false)
	if err != nil {
		return nil, rest.Failf(http.StatusBadRequest, "%v", err)
	}
	if named, _ := connect.Find(r.PathValue("class"), connect.Source, connect.Sink); named.Class != translation.Plugin.Class {
		return nil, rest.Failf(http.StatusBadRequest, "Included connector type %s does not match request type %s", config["connector.class"], r.PathValue("class"))
	}
	if _, err := s.check(r.Context(), translation); err != nil && !errors.As(err, new(*connect.InvalidError)) {
		return nil, err
	}
	return describe(config["connector.class"], &translation.Report, s.Worker.Mask(translation.Values)), nil
}

func describe(class string, report *connect.Report, shown connect.Config) any {
	keys := slices.Clone(report.Keys)
	for _, name := range slices.Sorted(maps.Keys(report.Errors)) {
		if !slices.ContainsFunc(keys, func(k connect.Key) bool { return k.Name == name }) {
			keys = append(keys, connect.Key{Name: name, Type: "STRING"})
		}
	}
	groups, configs, count := []string{}, []any{}, 0
	for i, k := range keys {
		if k.Group != "" && !slices.Contains(groups, k.Group) {
			groups = append(groups, k.Group)
		}
		v := value{Name: k.Name, RecommendedValues: append([]string{}, k.Words...), Errors: append([]string{}, report.Errors[k.Name]...), Visible: true}
		if text, known := shown[k.Name]; known {
			v.Value = &text
		}
		configs, count = append(configs, map[string]any{"definition": definitionOf(k, i+1), "value": v}), count+len(v.Errors)
	}
	return map[string]any{"name": class, "error_count": count, "groups": groups, "configs": configs}
}
