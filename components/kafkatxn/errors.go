package kafkatxn

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"sluice/components/commit"
	"sluice/components/kafkaconf"
)

var errClosed = errors.New("the state store is closed")

// damageError says why the state topic cannot be trusted.
type damageError string

func (e damageError) Error() string { return string(e) }

func newerFormatError(version string) error {
	return commit.Refuse(fmt.Errorf("the state topic holds format version %q, and this release reads %s; upgrade sluice", version, formatVersion))
}

// abortedError wraps the failure of a transaction that surely did not commit.
type abortedError struct{ error }

func (e abortedError) Unwrap() error { return e.error }

// isFenced reports whether another writer took the id. A transaction that timed out gives the same codes.
func isFenced(err error) bool {
	return errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch) ||
		errors.Is(err, kerr.InvalidTxnState) || errors.Is(err, kerr.InvalidProducerIDMapping)
}

// remedies are for the broker's answers that no retry changes.
var remedies = map[*kerr.Error]string{
	kerr.InvalidRecord:             "a compacted topic takes only records with a key",
	kerr.InvalidTimestamp:          "grant DescribeConfigs on the topic, so that its limits on timestamps are known",
	kerr.MessageTooLarge:           "raise the topic's max.message.bytes, or set maxMessageBytes to it",
	kerr.RecordListTooLarge:        "raise the topic's segment.bytes above its max.message.bytes",
	kerr.InvalidTopicException:     "use up to 249 letters, digits, dots, underscores and hyphens",
	kerr.InvalidReplicationFactor:  "set a replicationFactor that is no more than the number of brokers",
	kerr.InvalidPartitions:         "set partitions to 1 or more",
	kerr.PolicyViolation:           "create the topic yourself, with settings that the cluster allows",
	kerr.InvalidTransactionTimeout: "set transactionTimeout under the broker's transaction.max.timeout.ms",
}

// explain names the resource, and marks what needs a person as refused.
func explain(err error, resource string) error {
	if err == nil || errors.Is(err, commit.ErrRefused) {
		return err
	}
	if kafkaconf.NeedsOperator(err) {
		return commit.Refuse(kafkaconf.Explain(err, resource))
	}
	if answer, ok := errors.AsType[*kerr.Error](err); ok && remedies[answer] != "" {
		return commit.Refuse(fmt.Errorf("%s: %w; %s", resource, err, remedies[answer]))
	}
	return fmt.Errorf("%s: %w", resource, err)
}

func topicResource(name string) string { return fmt.Sprintf("topic %q", name) }

func refusef(format string, args ...any) error { return commit.Refuse(fmt.Errorf(format, args...)) }
