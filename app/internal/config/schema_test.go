package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// schemaJudge gives what the JSON Schema says of a document, and the document as JSON.
func schemaJudge(t *testing.T) func(document any) (text string, err error) {
	text, err := JSONSchema()
	require.NoError(t, err)
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("pipeline.schema.json", parsed))
	compiled, err := compiler.Compile("pipeline.schema.json")
	require.NoError(t, err)
	return func(document any) (string, error) {
		text, err := json.Marshal(document)
		require.NoError(t, err)
		instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		require.NoError(t, err)
		return string(text), compiled.Validate(instance)
	}
}

// resourcesIn finds the Pipelines and Components of a YAML text, and of the ConfigMaps in it.
func resourcesIn(text string) (found []map[string]any) {
	for _, piece := range splitDocuments(text) {
		var document map[string]any
		if yaml.Unmarshal([]byte(piece.text), &document) != nil {
			continue // a template, or a fragment
		}
		if slices.Contains(ourKinds, fmt.Sprint(document["kind"])) {
			found = append(found, document)
		}
		files, _ := document["data"].(map[string]any)
		for _, file := range files {
			found = append(found, resourcesIn(fmt.Sprint(file))...)
		}
	}
	return found
}

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

func TestTheSchemaAcceptsEveryResourceInTheRepository(t *testing.T) {
	judge, pipelines := schemaJudge(t), 0
	require.NoError(t, filepath.WalkDir("../../..", func(path string, entry fs.DirEntry, err error) error {
		extension := filepath.Ext(path)
		switch {
		case err == nil && slices.Contains([]string{".git", ".cache", "node_modules"}, entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case err != nil || extension != ".yaml" && extension != ".md":
			return err
		}
		data, err := os.ReadFile(path)
		text := string(data)
		if extension == ".md" {
			text = ""
			for _, block := range yamlBlock.FindAllSubmatch(data, -1) {
				text += "\n---\n" + string(block[1])
			}
		}
		for _, document := range resourcesIn(text) {
			if _, err := judge(document); err != nil {
				t.Errorf("%s: %v", path, err)
			}
			if document["kind"] == "Pipeline" {
				pipelines++
			}
		}
		return err
	}))
	require.GreaterOrEqual(t, pipelines, 4)
}

// shapeMistake matches what the decoder itself refuses, as against the rules of a validate method.
var shapeMistake = regexp.MustCompile(`unknown setting|is not a (list|map);|takes (one value|a plain value|exactly one setting)|has no value|` +
	`" is not valid; (use|did)|not (a boolean|a whole number|a duration|an RFC 3339 time)|is empty; give a value`)

var numberOutOfRange = regexp.MustCompile(`out of range; use \d+ (to \d+|or more)$`)

func TestTheSchemaAndCheckAgreeOnTheShapeOfEverySetting(t *testing.T) {
	judge := schemaJudge(t)
	values := []any{
		nil, "text", " ", true, "TRUE", 0, -7, 2000, "2000", 1.5, "10 S", "2026-01-31T08:00:00Z", []any{"a"}, []any{[]any{}},
		schema{"nonsense": 1}, schema{"envRef": "A"}, schema{"secretKeyRef": schema{"name": "a"}}, schema{"envRef": "A", "fileRef": "b"},
	}
	accepted, refused := 0, 0
	eachSetting(reflect.TypeFor[pipelineResource](), map[reflect.Type]bool{}, func(v any) any { return v }, func(s setting, place func(any) any) {
		itsValues := slices.Clone(values)
		for _, word := range s.words {
			itsValues = append(itsValues, word, strings.ToUpper(word))
		}
		for _, value := range itsValues {
			text, verdict := judge(place(value))
			var mistakes Mistakes
			root, _ := parseDocument("p.yaml", piece{text: text, line: 1}, &mistakes)
			new(Resources).decodePipeline(document{root: root}, &mistakes, nil)
			_, quoted := value.(string)
			misshapen := slices.ContainsFunc(mistakes, func(m Mistake) bool {
				return shapeMistake.MatchString(m.Problem) || !quoted && numberOutOfRange.MatchString(m.Problem)
			})
			switch {
			case misshapen:
				refused++
				require.Error(t, verdict, "%s\n%v", text, mistakes)
			case len(mistakes) == 0:
				accepted++
				require.NoError(t, verdict, text)
			}
		}
	})
	require.Greater(t, accepted, 300)
	require.Greater(t, refused, 1000)

	for _, key := range []string{"apiVersion", "kind", "metadata", "spec"} {
		document := resourcesIn(orders)[0]
		delete(document, key)
		_, err := judge(document)
		require.Error(t, err, key)
	}
}

// eachSetting visits every setting once, with a function that gives a document in which it has some value.
func eachSetting(t reflect.Type, seen map[reflect.Type]bool, around func(any) any, visit func(setting, func(any) any)) {
	seen[t] = true
	for _, s := range settingsOf(t) {
		place := func(value any) any {
			object := leastOf(t)
			if t == reflect.TypeFor[Source]() || t == reflect.TypeFor[Sink]() {
				clear(object)
			}
			object[s.key] = value
			return around(object)
		}
		visit(s, place)
		if inner := structOf(s.field.Type); inner != nil && !seen[inner] {
			eachSetting(inner, seen, func(value any) any { return place(asItem(s.field.Type, value)) }, visit)
		}
	}
}

// leastOf gives the settings that a struct cannot do without.
func leastOf(t reflect.Type) schema {
	switch t {
	case reflect.TypeFor[Source]():
		return schema{"rabbitmq": leastOf(reflect.TypeFor[RabbitMQ]())}
	case reflect.TypeFor[RabbitMQ]():
		return schema{"streams": []any{"s"}}
	case reflect.TypeFor[Kafka]():
		return schema{"component": "kafka", "topics": []any{"t"}}
	case reflect.TypeFor[Sink]():
		return schema{"pubsub": leastOf(reflect.TypeFor[PubSub]())}
	}
	object := schema{}
	for _, s := range settingsOf(t) {
		switch inner := structOf(s.field.Type); {
		case !s.required:
		case len(s.words) > 0:
			object[s.key] = s.words[0]
		case inner != nil:
			object[s.key] = asItem(s.field.Type, leastOf(inner))
		default:
			object[s.key] = asItem(s.field.Type, "a"+t.Name())
		}
	}
	return object
}

// asItem makes value the only item of a list or map, if t is one.
func asItem(t reflect.Type, value any) any {
	switch t.Kind() {
	case reflect.Slice:
		return []any{value}
	case reflect.Map:
		return schema{"a": value}
	}
	return value
}
