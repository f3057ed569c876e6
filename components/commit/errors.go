package commit

import (
	"errors"
	"fmt"
	"strings"
)

// daprd passes on only the text of a component's error, so each kind begins with a fixed token.
var (
	// ErrFenced says that the claim no longer holds. The call wrote nothing.
	ErrFenced = errors.New("[kafka-txn fenced]")
	// ErrRefused marks an error that lasts until a person acts, such as a missing ACL.
	ErrRefused = errors.New("[kafka-txn refused]")
	// ErrUninitialized says that the component process has restarted and so lost its settings.
	ErrUninitialized = errors.New("[kafka-txn uninitialized] the component process restarted, and daprd sends its settings only once; restart daprd")
)

// Refuse marks err as ErrRefused.
func Refuse(err error) error { return fmt.Errorf("%w %w", ErrRefused, err) }

// TooLargeError says that a record's Size is over the limit of its topic. The call wrote nothing.
type TooLargeError struct {
	Topic int // an Index
	Limit int
}

const (
	tooLargeToken  = "[kafka-txn too large]"
	tooLargeFormat = " topic %d takes records of up to %d bytes"
)

func (e *TooLargeError) Error() string {
	return tooLargeToken + fmt.Sprintf(tooLargeFormat, e.Topic, e.Limit)
}

// ParseError recovers a component's error from the text that daprd made of it.
// Any other error is returned as it is.
func ParseError(err error) error {
	if err == nil {
		return nil
	}
	for _, kind := range []error{ErrFenced, ErrRefused, ErrUninitialized} {
		if _, detail, found := strings.Cut(err.Error(), kind.Error()); found {
			return fmt.Errorf("%w%s", kind, detail)
		}
	}
	if _, detail, found := strings.Cut(err.Error(), tooLargeToken); found {
		var tooLarge TooLargeError
		if _, scanErr := fmt.Sscanf(detail, tooLargeFormat, &tooLarge.Topic, &tooLarge.Limit); scanErr == nil {
			return &tooLarge
		}
	}
	return err
}
