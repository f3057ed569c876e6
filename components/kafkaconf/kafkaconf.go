// Package kafkaconf turns the metadata of the two Kafka component types into settings.
// A key is either honoured or a mistake: none is ignored.
package kafkaconf

import (
	"errors"
	"fmt"
)

// The component types, as written in a Component's spec.type.
const (
	PubSubType = "pubsub.kafka-txn"
	StateType  = "state.kafka-txn"
)

// Mistake is one thing wrong with a component's metadata. It never holds a value, which could be a secret.
type Mistake struct {
	Key     string // as the user spelled it, if it is present
	Problem string
}

func (m Mistake) Error() string { return m.Key + ": " + m.Problem }

// ParsePubSub reads the metadata of a pubsub.kafka-txn. Its error joins every Mistake.
func ParsePubSub(values map[string]string) (*PubSub, error) {
	r := newReader(values, nil, true)
	return settle(PubSubType, readPubSub(r), r)
}

// ParseState reads the metadata of a state.kafka-txn. Its error joins every Mistake.
func ParseState(values map[string]string) (*State, error) {
	r := newReader(values, nil, true)
	return settle(StateType, readState(r), r)
}

// Check lists the mistakes in a component's metadata, and reads no file.
// The keys in unresolved are present, but their values are not known. Other component types have no mistakes.
func Check(componentType string, values map[string]string, unresolved []string) []Mistake {
	r := newReader(values, unresolved, false)
	switch componentType {
	case PubSubType:
		readPubSub(r)
	case StateType:
		readState(r)
	default:
		return nil
	}
	return r.finish()
}

func settle[T any](componentType string, settings *T, r *reader) (*T, error) {
	var errs []error
	for _, mistake := range r.finish() {
		errs = append(errs, mistake)
	}
	if errs != nil {
		return nil, fmt.Errorf("metadata of %s: %w", componentType, errors.Join(errs...))
	}
	return settings, nil
}
