// Package commit is the wire form by which an app has state.kafka-txn and pubsub.kafka-txn write
// records and a state value in one Kafka transaction, using nothing but Dapr's ordinary calls.
//
// The app claims a state key, opens each topic once, and then sends commits. daprd sees the key
// and each topic in an ordinary call, so it applies its own key prefix and topic scopes.
package commit

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
)

const (
	// Capability is the feature that both components advertise. Any other component would take
	// a call for an ordinary value or message, so check for it first.
	Capability = "KAFKA_TXN_COMMIT_V1"
	// MetadataKey marks a SaveState or PublishEvent whose payload is a packed Call. Its value is
	// EncodingPlain or EncodingS2.
	MetadataKey = "kafkaTxnCall"

	// ScanKey marks a GetState that lists the keys that begin with its key. Its value is ScanAfter and
	// the rest of the last key that the caller has, in hex. The answer is the next few as packed
	// Records, each with the rest of its key, and is empty at the end.
	ScanKey = "kafkaTxnScan"
	// ScanAfter keeps the value from being empty.
	ScanAfter = "after:"
	// GlanceKey marks a GetState that asks no broker, and so may be out of date.
	GlanceKey = "kafkaTxnGlance"

	// EncodingPlain is the result of Pack as it is.
	EncodingPlain = "plain"
	// EncodingS2 is the result of Pack as one S2 block.
	EncodingS2 = "s2"
	// MaxCallBytes bounds an unpacked call.
	MaxCallBytes = 128 << 20
	// MaxRecordBytes bounds a Record's Size, whatever its topic takes. Kafka's default limit on a request is 100 MiB.
	MaxRecordBytes = 96 << 20
)

// Kind says what a Call does.
type Kind string

const (
	// KindClaim shuts out the key's last writer, keeps the value and sets the ETag to Claim.
	// It is sent by SaveState to that key.
	KindClaim Kind = "claim"
	// KindOpen lets the claim write to Topic. It is sent by PublishEvent to that topic.
	KindOpen Kind = "open"
	// KindCommit writes Records and Value if the key's ETag is Expect. It is sent by PublishEvent
	// to one of its topics or, without records, by SaveState.
	KindCommit Kind = "commit"
)

// Call is one request.
type Call struct {
	Kind Kind `json:"kind"`
	// Claim is random, and names the claim in all calls that follow it.
	Claim string `json:"claim"`

	Topic *Topic `json:"topic,omitempty"`

	// Number counts a claim's commits from 0, because daprd may reorder calls that overlap.
	Number int    `json:"number,omitempty"`
	Expect string `json:"expect,omitempty"`
	// ETag is random: with a counter, a delayed call could match a later commit.
	ETag  string `json:"etag,omitempty"`
	Value []byte `json:"value,omitempty"`
	// More lets the commit share its transaction with the next one. It is then answered once Kafka
	// has its records, and holds only when a later commit without More succeeds.
	More bool `json:"more,omitempty"`

	// Records are packed by AppendRecord.
	Records []byte `json:"-"`
}

// Topic is a destination of records.
type Topic struct {
	Component string `json:"component"`
	Name      string `json:"name"`
	// Create makes the topic if it is missing. Zero numbers mean the broker's defaults.
	Create            bool  `json:"create,omitempty"`
	Partitions        int32 `json:"partitions,omitempty"`
	ReplicationFactor int16 `json:"replicationFactor,omitempty"`
	// Config is the settings of a topic that is made, as a URL query.
	Config string `json:"config,omitempty"`
	// MinPartitions is how many the records' partition numbers need. With Create a topic that has
	// fewer is grown, and without it refused.
	MinPartitions int32 `json:"minPartitions,omitempty"`
	// Index is what the claim's records call this topic.
	Index int `json:"index"`
}

const trailerLengthBytes = 4

// Pack appends the other fields to Records, so that the bulk of a call is never copied.
func (c *Call) Pack() ([]byte, error) {
	trailer, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	return binary.BigEndian.AppendUint32(append(c.Records, trailer...), uint32(len(trailer))), nil
}

var errMalformed = errors.New("malformed commit call; run the same release of sluice as app and as component")

// Unpack reads a call. Its Records point into payload.
func Unpack(payload []byte) (*Call, error) {
	end := len(payload) - trailerLengthBytes
	if end < 0 {
		return nil, errMalformed
	}
	start := end - int(binary.BigEndian.Uint32(payload[end:]))
	if start < 0 || start > end {
		return nil, errMalformed
	}
	call := &Call{Records: payload[:start]}
	if err := json.Unmarshal(payload[start:end], call); err != nil {
		return nil, fmt.Errorf("%w: %w", errMalformed, err)
	}
	return call, nil
}
