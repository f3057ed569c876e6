package connect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"sluice/app/internal/draft"
)

// WorkerFile is what a worker's properties file says.
type WorkerFile struct {
	Worker
	// AppID is made of group.id.
	AppID string

	path              string
	written, resolved Config
	components        []component
	mistakes          []error
}

var providerClasses = map[string]string{
	"org.apache.kafka.common.config.provider.FileConfigProvider":      FileProvider,
	"org.apache.kafka.common.config.provider.DirectoryConfigProvider": DirectoryProvider,
	"org.apache.kafka.common.config.provider.EnvVarConfigProvider":    EnvProvider,
}

// unsupported are the keys that would change where records go or who may ask, with the remedy.
var unsupported = map[string]string{
	"rest.extension.classes":       "sluice runs no Java; remove it, and guard the API with SLUICE_TOKEN, which is also taken as a basic password",
	"admin.listeners":              "sluice has one listener; remove it",
	"access.control.allow.origin":  "sluice refuses pages of other sites; remove it",
	"producer.partitioner.class":   "sluice partitions by the key, as Java's default does; remove it",
	"producer.interceptor.classes": "sluice runs no Java; remove it",
	"consumer.interceptor.classes": "sluice runs no Java; remove it",
	"consumer.group.id":            "each sink has a group of its own; give it consumer.override.group.id",
}

// ReadWorker reports all mistakes at once, each with its key and none with a value.
func ReadWorker(path string) (*WorkerFile, error) {
	written, err := ReadProperties(path)
	if err != nil {
		return nil, err
	}
	f := &WorkerFile{path: path, written: written, resolved: Config{}}
	f.readProviders()
	for _, key := range slices.Sorted(maps.Keys(written)) {
		if f.resolved[key], err = f.Providers.Resolve(written[key], true); err != nil {
			f.fail(key, "%v", err)
		}
		if remedy := unsupported[key]; remedy != "" && f.text(key) != "" {
			f.fail(key, "%s", remedy)
		}
	}
	if f.mistakes == nil {
		f.readDefaults()
		f.readCluster()
	}
	return f, errors.Join(f.mistakes...)
}

func (f *WorkerFile) text(key string) string { return strings.TrimSpace(f.resolved[key]) }

func (f *WorkerFile) fail(key, format string, args ...any) {
	f.mistakes = append(f.mistakes, fmt.Errorf("%s: %s: %s", f.path, key, fmt.Sprintf(format, args...)))
}

// choice gives the first of words if the key is absent.
func (f *WorkerFile) choice(key, words string) string {
	k := word(key, words, "")
	value, err := k.parse(cmp.Or(f.text(key), *k.Default))
	if err != nil {
		f.fail(key, "%v", err)
	}
	return value
}

func (f *WorkerFile) readProviders() {
	f.Providers.Kinds = map[string]string{}
	for _, alias := range splitList(f.written["config.providers"]) {
		prefix := "config.providers." + alias + "."
		kind := providerClasses[strings.TrimSpace(f.written[prefix+"class"])]
		if f.Providers.Kinds[alias] = kind; kind == "" {
			f.fail(prefix+"class", "use one of %s", strings.Join(slices.Sorted(maps.Keys(providerClasses)), ", "))
		}
		f.Providers.Paths = append(f.Providers.Paths, splitList(f.written[prefix+"param.allowed.paths"])...)
		if pattern := strings.TrimSpace(f.written[prefix+"param.allowlist.pattern"]); pattern != "" {
			if err := f.Providers.AllowEnv(pattern); err != nil {
				f.fail(prefix+"param.allowlist.pattern", "%v", err)
			}
		}
	}
}

var converterKey = regexp.MustCompile(`^(key|value|header)\.converter($|\.)`)

func (f *WorkerFile) readDefaults() {
	f.Defaults = maps.Clone(f.written)
	maps.DeleteFunc(f.Defaults, func(key, _ string) bool { return !converterKey.MatchString(key) })
	// Here a mistake is blamed on the file, not on each connector that inherits it.
	report := &Report{Values: Config{}, Errors: map[string][]string{}}
	v := values{Report: report, config: f.resolved, parsed: map[string]string{}}
	(&translation{all: v.read("", converterKeys)}).readConverters()
	for _, key := range slices.Sorted(maps.Keys(report.Errors)) {
		f.mistakes = append(f.mistakes, fmt.Errorf("%s: %s", f.path, report.Errors[key][0]))
	}
	if f.choice("consumer.auto.offset.reset", "earliest,latest") == "latest" {
		f.Defaults[resetKey] = "latest"
	}
	f.NoTopicCreation = f.choice("topic.creation.enable", "true,false") == "false"
	f.choice("producer.partitioner.ignore.keys", "false")
}

// Listener gives the host and port of listeners, or "" if the file has none.
func (f *WorkerFile) Listener() (string, error) {
	listeners := splitList(f.text("listeners"))
	if len(listeners) == 0 {
		return "", nil
	}
	address, err := url.Parse(listeners[0])
	if err != nil || len(listeners) > 1 || address.Scheme != "http" || address.Port() == "" {
		return "", fmt.Errorf("%s: listeners: sluice has one listener, of plain HTTP; write one like http://127.0.0.1:8083, or give --listen", f.path)
	}
	return net.JoinHostPort(address.Hostname(), address.Port()), nil
}

// appID has no dot, which Dapr forbids.
func appID(group string) string { return draft.PipelineName(strings.ReplaceAll(group, ".", "/")) }
