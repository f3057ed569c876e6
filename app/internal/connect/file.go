package connect

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// The states in which a connector may begin.
const (
	Running = "RUNNING"
	Paused  = "PAUSED"
	Stopped = "STOPPED"
)

// Connector is one from the operator's own file, or from another server.
type Connector struct {
	// From says which, for messages.
	From   string
	Config Config
	// State is the one to begin in.
	State string
}

// Name is the connector's.
func (c Connector) Name() string { return strings.TrimSpace(c.Config[nameKey]) }

// ReadConnectors reads files of JSON, flat or as POST /connectors takes it, or of properties.
func ReadConnectors(paths []string) (all []Connector, err error) {
	files := map[string]string{}
	for _, path := range paths {
		c, failure := readConnector(path)
		switch {
		case failure != nil:
		case c.Name() == "":
			failure = errors.New("it has no name; add the key name")
		case files[c.Name()] != "":
			failure = fmt.Errorf("the connector in %s has this name too; rename one", files[c.Name()])
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", path, failure))
			continue
		}
		all, files[c.Name()] = append(all, c), path
	}
	return all, err
}

func readConnector(path string) (Connector, error) {
	c := Connector{From: path, State: Running}
	text, err := ReadText(path)
	if err != nil {
		return c, err
	}
	if !strings.EqualFold(filepath.Ext(path), ".json") && !strings.HasPrefix(strings.TrimSpace(text), "{") {
		c.Config, err = ReadProperties(path)
		return c, err
	}
	var members map[string]json.RawMessage
	if err := DecodeJSON([]byte(text), &members); errors.As(err, new(*json.UnmarshalTypeError)) {
		return c, errors.New("it is not a JSON object; give each connector a file of its own")
	} else if err != nil {
		return c, err
	}
	// Tasks and type are in a file that was saved from GET /connectors/NAME.
	var file struct {
		Name, Type   Scalar
		Config       Patch
		Tasks        json.RawMessage
		InitialState string `json:"initial_state"`
	}
	var into any = &file
	if members[classKey] != nil {
		into = &file.Config
	} else if members["config"] == nil {
		return c, errors.New(`it has neither "config" nor "connector.class"; write {"name": ..., "config": {...}}`)
	}
	if err := DecodeJSON([]byte(text), into); err != nil {
		return c, err
	}
	if c.Config, err = file.Config.Config(); err != nil {
		return c, err
	}
	name := strings.TrimSpace(string(file.Name))
	if c.Config[nameKey] = cmp.Or(c.Name(), name); name != "" && c.Name() != name {
		return c, errors.New("name and config.name differ; keep one")
	}
	if c.State, err = word("", "RUNNING,PAUSED,STOPPED", "").parse(cmp.Or(file.InitialState, Running)); err != nil {
		return c, fmt.Errorf("initial_state: %w", err)
	}
	return c, nil
}
