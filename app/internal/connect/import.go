package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sluice/app/internal/config"
	"sluice/app/internal/draft"
	"sluice/components/kafkaconf"
)

// Import writes connectors as Pipeline YAML.
type Import struct {
	// Worker may be nil. Then no Components are written, and the Pipelines use PubSub and State.
	Worker        *WorkerFile
	PubSub, State string
	// KeepSecrets writes them out. Otherwise each becomes a variable.
	KeepSecrets bool
	// Notes say what is left for a person to do. They hold no secret.
	Notes []string

	variables map[string]string // what each new one stands for
}

// Document is the text of one file.
type Document struct{ Name, Text string }

// Documents gives none unless every connector can be written.
func (i *Import) Documents(ctx context.Context, connectors []Connector) (all []Document, err error) {
	i.variables = map[string]string{}
	file := i.Worker
	if file != nil {
		all = append(all, Document{"components.yaml", file.componentsText(i.componentVariable)})
	} else {
		// These only let the engine judge the Pipelines.
		plain := map[string]string{"brokers": "localhost:9092", "authType": "none"}
		file = &WorkerFile{Worker: Worker{PubSub: i.PubSub, State: i.State}, components: []component{{i.PubSub, kafkaconf.PubSubType, plain}, {i.State, kafkaconf.StateType, plain}}}
	}
	beside, err := file.Resources("")
	if err != nil {
		return nil, err
	}
	for _, c := range connectors {
		pipeline, failure := i.pipeline(ctx, &file.Worker, beside, c)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", c.From, failure))
			continue
		}
		all = append(all, Document{"pipeline-" + pipeline.Name + ".yaml", pipeline.Text()})
	}
	if err != nil {
		return nil, err
	}
	return all, nil
}

func (i *Import) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(i.Notes, text) {
		i.Notes = append(i.Notes, text)
	}
}

var notInVariable = regexp.MustCompile(`[^A-Z0-9]+`)

// variable names a new one, which no other value has.
func (i *Import) variable(name, standsFor string) string {
	base := "SLUICE_" + notInVariable.ReplaceAllString(strings.ToUpper(name), "_")
	name = base
	for n := 2; cmp.Or(i.variables[name], standsFor) != standsFor; n++ {
		name = base + "_" + strconv.Itoa(n)
	}
	i.variables[name] = standsFor
	i.note("set the variable %s to %s", name, standsFor)
	return name
}

func (i *Import) componentVariable(c component, key string) string {
	for _, property := range slices.Sorted(maps.Keys(i.Worker.written)) {
		for _, match := range reference.FindAllStringSubmatch(i.Worker.written[property], -1) {
			if secretKey.MatchString(property) && i.Worker.Providers.kind(match[1]) == EnvProvider && os.Getenv(match[3]) == c.metadata[key] {
				return match[3]
			}
		}
	}
	if i.KeepSecrets {
		return ""
	}
	name := strings.Replace(c.name, StateName, PubSubName, 1) // They share a login.
	return i.variable(name+"_"+key, fmt.Sprintf("the %s of Component %s, from the worker's sasl.* or ssl.* keys", key, name))
}

func (i *Import) pipeline(ctx context.Context, w *Worker, beside *config.Resources, c Connector) (*draft.Draft, error) {
	given := maps.Clone(c.Config)
	w.inherit(given)
	if _, named := given["value.converter"]; !named && i.Worker == nil {
		i.note("%s names no converter, so its Pipeline writes bare bodies or reads JSON; give --worker for the worker's converters", c.Name())
	}
	if c.State != Running {
		i.note("%s is %s, and its Pipeline will run; start sluice with --pause-new", c.Name(), c.State)
	}
	translation, standIns, err := i.translate(w, given)
	if err == nil {
		_, err = translation.Check(ctx, "", beside, nil)
	}
	if err != nil {
		return nil, err
	}
	translation.Pipeline.Refer(func(name, key, value string) (form, target string) {
		match := reference.FindStringSubmatch(standIns[value])
		isSecret := value != "" && (name == "password" || name == "token" || credentialsInURL.MatchString(value))
		switch {
		case match != nil && w.Providers.kind(match[1]) == EnvProvider:
			return "envRef", match[3]
		case match != nil && w.Providers.kind(match[1]) == DirectoryProvider:
			path, _ := filepath.Abs(filepath.Join(match[2], filepath.Base(match[3])))
			return "fileRef", path
		case match != nil: // A fileRef is a whole file, not one key of it.
			return "envRef", i.variable(c.Name()+"_"+name, "the value of "+match[0])
		case isSecret && (!i.KeepSecrets || value == Masked):
			return "envRef", i.variable(c.Name()+"_"+name, fmt.Sprintf("the %s in %s of connector %s", name, key, c.Name()))
		}
		return "", ""
	})
	return translation.Pipeline, nil
}

// referableKey matches the keys that, or whose parts, may become a setting unchanged.
var referableKey = regexp.MustCompile(`(\.host|\.port|username|password|token|^db\.name|^db\.authentication|user\.info)$`)

// translate puts a number in place of each reference that can stay one, and gives them by that
// number. A reference that does not end up as a whole setting is resolved now.
func (i *Import) translate(w *Worker, given Config) (*Translation, map[string]string, error) {
	kept := slices.DeleteFunc(slices.Sorted(maps.Keys(given)), func(key string) bool { return !referableKey.MatchString(key) })
	for {
		trial, standIns, keys := maps.Clone(given), map[string]string{}, map[string]string{}
		everything, number := fmt.Sprint(given), 50000 // Such a number passes for a port, and for any text.
		for _, key := range kept {
			trial[key] = reference.ReplaceAllStringFunc(given[key], func(text string) string {
				if kind := w.Providers.kind(reference.FindStringSubmatch(text)[1]); kind == "" || kind == FileProvider && i.KeepSecrets {
					return text
				}
				for number++; strings.Contains(everything, strconv.Itoa(number)); {
					number++
				}
				standIn := strconv.Itoa(number)
				standIns[standIn], keys[standIn] = text, key
				return standIn
			})
		}
		translation, err := w.Translate(trial, true)
		if err != nil {
			return nil, nil, err
		}
		if translation.Pipeline != nil {
			translation.Pipeline.Refer(func(_, _, value string) (_, _ string) {
				delete(keys, value)
				return "", ""
			})
		}
		before := len(kept)
		kept = slices.DeleteFunc(kept, func(key string) bool {
			return translation.Errors[key] != nil || translation.Pipeline != nil && slices.Contains(slices.Collect(maps.Values(keys)), key)
		})
		if len(kept) == before {
			return translation, standIns, nil
		}
	}
}
