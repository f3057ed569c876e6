package config

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// This file holds what daprd does to a Component. It reads YAML 1.1 and passes it through JSON.

var (
	trueWords  = strings.Fields("y Y yes Yes YES on On ON true True TRUE")
	falseWords = strings.Fields("n N no No NO off Off OFF false False FALSE")
	notFinite  = regexp.MustCompile(`^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$`)
	decimal    = regexp.MustCompile(`^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)
)

// retyped gives the JSON that daprd makes of a scalar that it does not take for a string.
func retyped(n *node) (text string, ok bool) {
	switch {
	case !n.plain || n.text == "" || n.text[0] == '_':
		return "", false
	case slices.Contains(trueWords, n.text):
		return "true", true
	case slices.Contains(falseWords, n.text):
		return "false", true
	case notFinite.MatchString(n.text):
		return "null", true // in fact daprd skips the document
	}
	digits := strings.ReplaceAll(n.text, "_", "")
	if number, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return strconv.FormatInt(number, 10), true
	}
	if number, err := strconv.ParseUint(digits, 0, 64); err == nil {
		return strconv.FormatUint(number, 10), true
	}
	if number, err := strconv.ParseFloat(digits, 64); err == nil && decimal.MatchString(digits) {
		return jsonText(number), true
	}
	return "", false
}

// checkReading reports where daprd would not read n as it is written.
func (d *decoder) checkReading(path string, n *node) {
	text, isRetyped := retyped(n)
	switch {
	case path == "spec.ignoreErrors":
		if n.kind == scalarNode && !n.plain {
			d.mistakes.add(d.file, n.line, path, "daprd skips a Component in which this is text; remove the quotes")
		}
	case isRetyped && text != n.text:
		d.mistakes.add(d.file, n.line, path, "daprd takes this for a number or boolean and changes its text; put it in quotes")
	case isRetyped && parent(path) == "scopes":
		d.mistakes.add(d.file, n.line, path, "daprd skips a Component in which this is not text; put it in quotes")
	case n.lateMerge:
		d.mistakes.add(d.file, n.line, path, "daprd lets << override the keys before it; put << first")
	}
	for i, item := range n.items {
		d.checkReading(index(path, i), item)
	}
	for _, e := range n.entries {
		itsPath := path
		if !e.stray && !strings.Contains(path, ".value") { // the keys of a value may be secret
			itsPath = join(path, printable(e.key.text))
		}
		d.checkReading(itsPath, &node{line: e.key.line, text: e.key.text, plain: e.key.plain})
		d.checkReading(itsPath, e.value)
	}
}

// metadataText gives a metadata value as daprd does: a scalar's text, or else JSON.
func metadataText(n *node) string {
	if n == nil || n.kind == scalarNode {
		return n.scalar()
	}
	return jsonText(jsonValue(n))
}

func jsonValue(n *node) any {
	switch n.kind {
	case listNode:
		list := make([]any, len(n.items))
		for i, item := range n.items {
			list[i] = jsonValue(item)
		}
		return list
	case mapNode:
		object := map[string]any{}
		for _, e := range n.entries {
			object[e.key.text] = jsonValue(e.value)
		}
		return object
	case scalarNode:
		if text, ok := retyped(n); ok {
			return json.RawMessage(text)
		}
		return n.text
	default:
		return nil
	}
}

func jsonText(value any) string {
	text, _ := json.Marshal(value) // only finite numbers, strings, lists and maps get here
	return string(text)
}

// envAllowed reports whether daprd lets an envRef read the variable.
func envAllowed(name string) bool {
	name = strings.ToUpper(name)
	return name != "APP_API_TOKEN" && !strings.HasPrefix(name, "DAPR_") && !strings.Contains(name, " ")
}

// expandTemplates fills in daprd's placeholders.
func expandTemplates(value, appID string) (string, error) {
	parts := strings.Split(value, "{uuid}")
	for i := range len(parts) - 1 {
		parts[i] += uuid.NewString()
	}
	podName := os.Getenv("POD_NAME")
	if podName == "" && strings.Contains(value, "{podName}") {
		return "", errors.New("holds {podName}, but the environment variable POD_NAME is not set; set it")
	}
	namespace, ok := os.LookupEnv("NAMESPACE")
	if !ok {
		namespace = "default"
	}
	return strings.NewReplacer("{podName}", podName, "{namespace}", namespace+"."+appID, "{appID}", appID).Replace(strings.Join(parts, "")), nil
}

// inNamespace reports whether a resource with this metadata.namespace counts here.
func inNamespace(namespace string) bool {
	current := os.Getenv("NAMESPACE")
	return current == "" || namespace == "" || namespace == current
}

// kubernetesStore is the secret store that daprd brings along on Kubernetes.
const kubernetesStore = "kubernetes"

func onKubernetes() bool { return os.Getenv("KUBERNETES_SERVICE_HOST") != "" }
