package connect

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// Patch is a config as JSON gives it. Numbers and booleans count as their text, and null is nil.
type Patch map[string]*Scalar

// Scalar is a JSON string, number or boolean, as text.
type Scalar string

// UnmarshalJSON implements json.Unmarshaler.
func (s *Scalar) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		return json.Unmarshal(data, (*string)(s))
	case 'n': // null
		return nil
	case '{', '[':
		return errors.New("a config's values are strings, not objects or arrays; write a list with commas")
	}
	*s = Scalar(data)
	return nil
}

// Config refuses a null.
func (p Patch) Config() (Config, error) {
	config := Config{}
	for key, value := range p {
		if value == nil {
			return nil, invalid("Null value can not be supplied as the configuration value of %s; give one, or leave the key out", key)
		}
		config[key] = string(*value)
	}
	return config, nil
}

// DecodeJSON reads one value, and refuses members that into lacks.
func DecodeJSON(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		// Its text would quote a character, perhaps of a password.
		return fmt.Errorf("it is not valid JSON at line %d; check the quotes and commas there", 1+bytes.Count(data[:syntax.Offset], []byte("\n")))
	}
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it ends before its JSON does")
	case err == nil && decoder.More():
		return errors.New("there is text after its JSON")
	}
	return err
}
