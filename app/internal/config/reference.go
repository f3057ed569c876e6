package config

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sluice/components/suggest"
	"strings"
)

// SecretStores reads from Dapr secret stores. An absent secret or key is an error.
type SecretStores interface {
	Secret(ctx context.Context, store, name, key string) (string, error)
}

const referenceForms = "{secretKeyRef: {name: NAME, key: KEY}}, {envRef: NAME} or {fileRef: PATH}"

// reference says where a value is kept.
type reference struct {
	Secret *secretKeyRef `key:"secretKeyRef"`
	Env    string        `key:"envRef"`
	File   string        `key:"fileRef" is:"path"`
}

type secretKeyRef struct {
	Name string `key:"name" is:"required"`
	Key  string `key:"key"`
}

func (r *secretKeyRef) validate(section) {
	if r.Key == "" {
		r.Key = r.Name
	}
}

var referenceKeys = keysOf(settingsOf(reflect.TypeFor[reference]()))

// isReference is true for a misspelt one too, so that it gets the right message.
func isReference(n *node) bool {
	return slices.ContainsFunc(n.entries, func(e entry) bool { return suggest.Meant(e.key.text, referenceKeys) != "" })
}

func (d *decoder) reference(path string, n *node) (ref reference, valid bool) {
	before := len(*d.mistakes)
	d.value(path, n, setting{oneOf: true, literal: true}, reflect.ValueOf(&ref).Elem())
	return ref, len(*d.mistakes) == before
}

func (r reference) read(ctx context.Context, secrets SecretStores, store string) (string, error) {
	switch {
	case r.Env != "":
		value, ok := os.LookupEnv(r.Env)
		if !ok {
			return "", fmt.Errorf("the environment variable %s is not set; set it", r.Env)
		}
		return value, nil
	case r.File != "":
		text, _, err := readText(r.File)
		if err != nil {
			return "", fmt.Errorf("%s: %w", r.File, err)
		}
		if line, ok := strings.CutSuffix(text, "\n"); ok {
			return strings.TrimSuffix(line, "\r"), nil
		}
		return text, nil
	case secrets == nil:
		return "", errors.New("no secret store is available here; use envRef or fileRef")
	}
	value, err := secrets.Secret(ctx, store, r.Secret.Name, r.Secret.Key)
	if err != nil {
		return "", fmt.Errorf("cannot read key %q of secret %q from store %q: %w; check that the store holds it", r.Secret.Key, r.Secret.Name, store, err)
	}
	return value, nil
}

// beside resolves a path against the folder of a YAML file. Symbolic links stay, as Kubernetes repoints them.
func beside(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// lookUp reads a reference now, and reports a failure at its line.
func (d *decoder) lookUp(ctx context.Context, path string, secrets SecretStores, store string, ref reference) (string, Secret, bool) {
	place := Mistake{File: d.file, Line: d.line(path), Setting: path}
	again := Secret{func(ctx context.Context) (string, error) {
		value, err := ref.read(ctx, secrets, store)
		if err != nil {
			return "", place.because(err)
		}
		return value, nil
	}}
	value, err := ref.read(ctx, secrets, store)
	if err != nil {
		*d.mistakes = append(*d.mistakes, place.because(err))
	}
	return value, again, err == nil
}
