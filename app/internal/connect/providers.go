package connect

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 1 << 20

// The kinds of config providers.
const (
	FileProvider      = "file"
	DirectoryProvider = "directory"
	EnvProvider       = "env"
)

// Providers resolve references such as ${file:/path:key}.
type Providers struct {
	// Kinds are by alias. If nil, each kind's name is its alias.
	Kinds map[string]string
	// A config that came over REST reads only files in Paths, and variables whose whole name Env matches.
	Paths []string
	Env   []*regexp.Regexp
}

// reference is the pattern of Kafka's ConfigTransformer: alias, an optional path, and key.
var reference = regexp.MustCompile(`\$\{([^}]*?):(?:([^}]*?):)?([^}]*?)\}`)

func (p *Providers) kind(alias string) string {
	if p.Kinds == nil && slices.Contains([]string{FileProvider, DirectoryProvider, EnvProvider}, alias) {
		return alias
	}
	return p.Kinds[alias]
}

// AllowEnv adds a pattern to Env.
func (p *Providers) AllowEnv(pattern string) error {
	allowed, err := regexp.Compile("^(?:" + pattern + ")$")
	if err != nil {
		return fmt.Errorf("%w; give a variable's name, or a pattern like RABBIT_.*", err)
	}
	p.Env = append(p.Env, allowed)
	return nil
}

// IsReference reports whether a value is nothing but one reference.
func (p *Providers) IsReference(value string) bool {
	match := reference.FindStringSubmatch(value)
	return match != nil && match[0] == strings.TrimSpace(value) && p.kind(match[1]) != ""
}

// Resolve replaces the references in a value. Text with an unknown alias is no reference.
func (p *Providers) Resolve(value string, trusted bool) (_ string, err error) {
	resolved := reference.ReplaceAllStringFunc(value, func(text string) string {
		match := reference.FindStringSubmatch(text)
		if p.kind(match[1]) == "" {
			return text
		}
		found, failure := p.lookUp(p.kind(match[1]), match[2], match[3], trusted)
		if failure != nil {
			err = cmp.Or(err, fmt.Errorf("%s: %w", text, failure))
		}
		return found
	})
	return resolved, err
}

func (p *Providers) lookUp(kind, path, key string, trusted bool) (string, error) {
	if kind == EnvProvider {
		return p.variable(key, trusted)
	}
	if kind == DirectoryProvider {
		path = filepath.Join(path, filepath.Base(key))
	}
	path, err := p.Allow(path, trusted)
	if err != nil {
		return "", err
	}
	if kind == DirectoryProvider {
		return ReadText(path)
	}
	file, err := ReadProperties(path)
	if _, found := file[key]; err == nil && !found {
		err = errors.New("the file has no such key; add it, or correct the reference")
	}
	return file[key], err
}

func (p *Providers) variable(name string, trusted bool) (string, error) {
	if !trusted && !slices.ContainsFunc(p.Env, func(allowed *regexp.Regexp) bool { return allowed.MatchString(name) }) {
		return "", errors.New("a config sent over REST may not read this variable; start sluice with --allow-env and its name")
	}
	value, set := os.LookupEnv(name)
	if !set {
		return "", errors.New("the variable is not set; set it where sluice runs")
	}
	return value, nil
}

// Allow gives the path to open, if the config may read that file. It does not tell whether another exists.
func (p *Providers) Allow(path string, trusted bool) (string, error) {
	path, err := filepath.Abs(path)
	if trusted || err != nil {
		return path, err
	}
	inside := func(folder, file string) bool {
		relative, err := filepath.Rel(folder, file)
		return err == nil && filepath.IsLocal(relative)
	}
	for _, allowed := range p.Paths {
		if allowed, err = filepath.Abs(allowed); err != nil || !inside(allowed, path) {
			continue
		}
		// A link must not lead out. The path itself is kept, since a mounted Secret's links change.
		realFolder, folderErr := filepath.EvalSymlinks(allowed)
		realFile, fileErr := filepath.EvalSymlinks(path)
		if err := cmp.Or(folderErr, fileErr); err != nil || inside(realFolder, realFile) {
			return path, err
		}
	}
	return "", errors.New("a config sent over REST may not read this file; start sluice with --allow-path and its folder")
}

// ReadText reads a regular file of UTF-8, or of what its byte order mark says.
func ReadText(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxFileBytes) {
		return "", fmt.Errorf("%s is not a regular file of at most %d MiB", path, maxFileBytes>>20)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	return string(text), err
}

// ReadProperties reads a Java properties file.
func ReadProperties(path string) (Config, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	encoding := properties.UTF8
	if !utf8.ValidString(text) {
		encoding = properties.ISO_8859_1 // which is what Connect reads a worker's file as
	}
	loaded, err := (&properties.Loader{Encoding: encoding, DisableExpansion: true}).LoadBytes([]byte(strings.ReplaceAll(text, "\r\n", "\n")))
	if err != nil {
		return nil, fmt.Errorf("%s is not a properties file: %w", path, err)
	}
	return loaded.Map(), nil
}
