package kafkatxn

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"
	daprmeta "github.com/dapr/components-contrib/metadata"
	"github.com/dapr/components-contrib/pubsub"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The message metadata of Dapr's pubsub.kafka.
const (
	metaPartitionKey    = "partitionKey"
	metaPartitionNumber = "partitionNumber"
	metaSchemaType      = "valueSchemaType"
	metaContentType     = "content-type"
	metaKey             = "__key"
	metaTopic           = "__topic"
	metaPartition       = "__partition"
	metaOffset          = "__offset"
	metaTimestamp       = "__timestamp"

	// tombstonePayload stands for a record without a value, in both directions.
	tombstonePayload = "null"
)

// fillRecord gives record its value, key, headers and any chosen partition. It changes metadata.
func (p *PubSub) fillRecord(record *kgo.Record, entry pubsub.BulkMessageEntry, metadata map[string]string) error {
	raw, err := isRawPayload(metadata)
	if err != nil {
		return err
	}
	if string(entry.Event) != tombstonePayload {
		record.Value = bytes.Clone(entry.Event) // the client may hold it past the caller's deadline
	}
	for _, name := range []string{metaKey, metaPartitionKey} {
		if key, given := metadata[name]; given {
			record.Key = []byte(key)
		}
	}
	if text, given := metadata[metaPartitionNumber]; given {
		partition, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
		if err != nil {
			return fmt.Errorf("metadata %s must be a partition's number, counted from 0", metaPartitionNumber)
		}
		record.Partition = int32(partition)
	}

	contentType := entry.ContentType
	for name, value := range metadata {
		if strings.EqualFold(name, metaContentType) {
			contentType = value
			delete(metadata, name)
		}
	}
	// daprd tells nothing of its envelope: a single publish has no content type, and a bulk entry that of the data inside.
	if !raw && isDaprEnvelope(entry.Event) {
		contentType = event.ApplicationCloudEventsJSON
	}
	if contentType != "" {
		metadata[metaContentType] = contentType
	}
	for _, name := range slices.Sorted(maps.Keys(metadata)) {
		if !p.excludesHeader(name) {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(metadata[name])})
		}
	}
	return nil
}

// isRawPayload reads the metadata that says how the bytes of a publish or subscription are to be taken.
func isRawPayload(metadata map[string]string) (bool, error) {
	for name, value := range metadata {
		if strings.EqualFold(name, metaSchemaType) && value != "" && !strings.EqualFold(value, "none") {
			return false, errors.New("metadata " + metaSchemaType + " is not supported: values pass as they are; convert them in a Pipeline with valueFormat, or use pubsub.kafka")
		}
	}
	return daprmeta.IsRawPayload(metadata)
}

func isDaprEnvelope(data []byte) bool {
	return bytes.HasPrefix(data, []byte("{")) &&
		bytes.Contains(data, []byte(`"`+pubsub.SpecVersionField+`":`)) &&
		bytes.Contains(data, []byte(`"`+pubsub.PubsubField+`":`))
}

func (p *PubSub) excludesHeader(name string) bool {
	return p.settings.ExcludeHeaders != nil && p.settings.ExcludeHeaders.MatchString(name)
}
