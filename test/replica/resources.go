package replica

import (
	"fmt"
	"os"
	"path/filepath"
)

// Component is the YAML of a Dapr Component. Each item of metadata is the text inside its braces.
func Component(name, componentType string, metadata ...string) string {
	text := fmt.Sprintf("---\napiVersion: dapr.io/v1alpha1\nkind: Component\nmetadata: {name: %s}\nspec:\n  type: %s\n  version: v1\n  metadata:\n", name, componentType)
	for _, item := range metadata {
		text += "    - {" + item + "}\n"
	}
	return text
}

// KafkaComponent is a Component that reaches brokers without a login.
func KafkaComponent(name, componentType, brokers string, metadata ...string) string {
	return Component(name, componentType, append([]string{fmt.Sprintf("name: brokers, value: %q", brokers), "name: authType, value: none"}, metadata...)...)
}

// Components is the YAML of a pubsub named kafka and a state store named offsets. In the stock mode
// they are pubsub.kafka, and state.sqlite on a file in dir.
func Components(mode Mode, brokers, stateTopic, dir string) string {
	if mode == Stock {
		return KafkaComponent("kafka", "pubsub.kafka", brokers) +
			Component("offsets", "state.sqlite", fmt.Sprintf("name: connectionString, value: %q", filepath.Join(dir, "state.db")))
	}
	return KafkaComponent("kafka", "pubsub.kafka-txn", brokers) +
		KafkaComponent("offsets", "state.kafka-txn", brokers, "name: topic, value: "+stateTopic)
}

// Pipeline is the YAML of a Pipeline on the components of Components. source and sink are the text
// inside the braces of source.rabbitmq and sink.pubsub, and more are further lines of the spec.
func Pipeline(name, source, sink string, more ...string) string {
	text := fmt.Sprintf(`---
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: %s}
spec:
  source: {rabbitmq: {%s}}
  sink: {pubsub: {component: kafka, %s}}
  state: {component: offsets}
`, name, source, sink)
	for _, line := range more {
		text += "  " + line + "\n"
	}
	return text
}

// WriteResources makes a resources folder in dir, or replaces what it holds.
func WriteResources(dir, text string) (folder string, err error) {
	folder = filepath.Join(dir, "resources")
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	return folder, os.WriteFile(filepath.Join(folder, "all.yaml"), []byte(text), 0o600)
}
