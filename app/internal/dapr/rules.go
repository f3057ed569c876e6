package dapr

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dapr/components-contrib/metadata"

	"sluice/app/internal/pipeline"
	"sluice/components/commit"
)

// identity applies the rules that daprd would, so that a folder means the same in every mode.
type identity struct{ appID, namespace string }

func (id identity) keyPrefix(store string, values map[string]string) string {
	strategy, set := metadata.GetMetadataProperty(values, "keyPrefix")
	prefix := strings.ToLower(strategy)
	switch {
	case prefix == "none":
		return ""
	case prefix == "name":
		prefix = store
	case prefix == "namespace" && id.namespace != "":
		prefix = id.namespace + "." + id.appID
	case prefix == "namespace", prefix == "appid", !set:
		prefix = id.appID
	}
	return prefix + "||"
}

func (id identity) mayPublish(topic string, values map[string]string) bool {
	list := func(key, separator string) []string {
		value, _ := metadata.GetMetadataProperty(values, key)
		if value == "" {
			return nil
		}
		return strings.Split(strings.ReplaceAll(value, " ", ""), separator)
	}
	if allowed := list("allowedTopics", ","); allowed != nil && !slices.Contains(allowed, topic) {
		return false
	}
	var scoped []string
	for _, scope := range list("publishingScopes", ";") {
		if app, topics, found := strings.Cut(scope, "="); found && app == id.appID {
			scoped = append(scoped, strings.Split(topics, ",")...)
		}
	}
	return slices.Contains(scoped, topic) || (scoped == nil && !slices.Contains(list("protectedTopics", ","), topic))
}

func forbiddenTopic(to commit.Topic) error {
	return pipeline.Stop(fmt.Errorf("component %s does not let this app publish to topic %q; see its allowedTopics, protectedTopics and publishingScopes",
		to.Component, to.Name))
}

// pickSecret takes one value of a secret. The key defaults to the secret's name.
func pickSecret(values map[string]string, name, key string) (string, error) {
	key = cmp.Or(key, name)
	value, found := values[key]
	if !found {
		return "", fmt.Errorf("secret %q has no key %q", name, key)
	}
	return value, nil
}
