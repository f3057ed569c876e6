// Package javaclient turns the properties of Kafka's Java clients into the metadata of a Component.
package javaclient

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"sluice/app/internal/draft"
)

// properties are read as Kafka reads them, without the spaces around a value.
type properties map[string]string

func (p properties) get(key string) string { return strings.TrimSpace(p[key]) }

// Metadata gives the keys that say how to reach a cluster and log in, which both kafka-txn types take.
// It passes over properties that only tune a client. It reads key stores, and its errors hold no secret.
func Metadata(given map[string]string) (map[string]string, error) {
	p := properties(given)
	metadata := map[string]string{"brokers": brokers(p.get("bootstrap.servers")), "clientID": p.get("client.id"), "authType": "none"}
	var err error
	switch strings.ToUpper(cmp.Or(p.get("security.protocol"), "PLAINTEXT")) {
	case "PLAINTEXT":
	case "SSL":
		metadata["authType"] = "certificate"
		if err = p.addTLS(metadata); metadata["clientKey"] != "" {
			metadata["authType"] = "mtls"
		}
	case "SASL_PLAINTEXT":
		metadata["disableTls"], err = "true", p.addLogin(metadata)
	case "SASL_SSL":
		err = errors.Join(p.addLogin(metadata), p.addTLS(metadata))
	default:
		err = errors.New("security.protocol: must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
	}
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(metadata, func(_, value string) bool { return value == "" })
	return metadata, nil
}

// brokers drops the listener's name, as in SSL://host:9093, which Java allows and ignores.
func brokers(list string) string {
	addresses := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' || r == '\t' })
	for i, address := range addresses {
		if _, bare, named := strings.Cut(address, "://"); named {
			addresses[i] = bare
		}
	}
	return strings.Join(addresses, ",")
}

var secretKeys = []string{"saslPassword", "clientKey", "oidcClientSecret"}

// IsSecret reports whether a key of Metadata holds a secret.
func IsSecret(key string) bool { return slices.Contains(secretKeys, key) }

// HasLogin reports whether a client with this metadata proves who it is.
func HasLogin(metadata map[string]string) bool {
	return slices.ContainsFunc(secretKeys, func(key string) bool { return metadata[key] != "" })
}

// Component writes a Component with this metadata.
func Component(name, componentType string, metadata map[string]string) *draft.Draft {
	return ComponentWithEnv(name, componentType, metadata, nil)
}

// ComponentWithEnv is Component, but a key for which variable gives a name is read from the environment.
func ComponentWithEnv(name, componentType string, metadata map[string]string, variable func(key string) string) *draft.Draft {
	component := draft.New("dapr.io/v1alpha1", "Component", name)
	component.Set("type", componentType, "")
	component.Set("version", "v1", "")
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		item := component.Append("metadata", key)
		item.Set("name", key, key)
		if variable != nil && variable(key) != "" {
			item.Set("envRef", variable(key), key)
		} else {
			item.Set("value", metadata[key], key)
		}
	}
	return component
}
