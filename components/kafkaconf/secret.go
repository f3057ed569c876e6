package kafkaconf

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// maxFileBytes is about five times a system's whole bundle of CA certificates.
const maxFileBytes = 1 << 20

// secret gives a value as it is now. Being a function, it also stays out of printed settings.
type secret func() (string, error)

// secret gives nil if key has no known value. A value from a file is read again at each call.
func (r *reader) secret(key string) secret {
	e := r.ask(key)
	switch {
	case e.unknown || !r.given(key):
		return nil
	case e.path == "":
		return func() (string, error) { return e.value, nil }
	}
	return func() (string, error) {
		value, err := readFile(e.path)
		if err != nil {
			return "", &credentialError{fmt.Errorf("%s: %w", key, err)}
		}
		return value, nil
	}
}

// credentialError is a credential that could not be read or was refused. Its text has the remedy.
type credentialError struct{ error }

func (e *credentialError) Unwrap() error { return e.error }

// followFileRef resolves the JSON text that daprd makes of `value: {fileRef: PATH}`.
func (e *entry) followFileRef(read bool) (err error) {
	var fields map[string]any
	isObject := !e.unknown && json.Unmarshal([]byte(e.value), &fields) == nil
	ref, isRef := fields["fileRef"]
	if !isObject || !isRef {
		return nil
	}
	e.unknown = true
	if e.path, _ = ref.(string); e.path == "" || len(fields) > 1 {
		return errors.New("must have the form {fileRef: PATH}")
	}
	if read {
		e.value, err = readFile(e.path)
		e.unknown = err != nil
	}
	return err
}

// readFile drops the line end that editors and echo add.
func readFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileBytes {
		return "", fmt.Errorf("%s is larger than %d bytes", path, maxFileBytes)
	}
	return strings.TrimRight(string(data), "\r\n"), nil
}
