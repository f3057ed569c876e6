package dapr

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	runtimev1 "github.com/dapr/dapr/pkg/proto/runtime/v1"

	"sluice/components/commit"
)

// steeringNames are metadata that daprd or a pubsub acts on or overwrites. A message's header
// must not be taken for one.
var steeringNames = []string{
	"partitionkey", "__key", "partitionnumber", "rawpayload", "ttlinseconds", "ttl", "valueschematype",
	"traceid", "contenttype", "routingkey", "priority", strings.ToLower(commit.MetadataKey),
}

// bulkEntries sorts packed records by the index of their topic.
func bulkEntries(packed []byte) (map[int][]*runtimev1.BulkPublishRequestEntry, error) {
	entries := map[int][]*runtimev1.BulkPublishRequestEntry{}
	return entries, commit.EachRecord(packed, func(r *commit.Record) error {
		metadata := publishMetadata(r)
		entries[r.Topic] = append(entries[r.Topic], &runtimev1.BulkPublishRequestEntry{
			EntryId: strconv.Itoa(len(entries[r.Topic])), Event: r.Value, ContentType: metadata["content-type"], Metadata: metadata,
		})
		return nil
	})
}

// publishMetadata fits key and headers into Dapr's metadata, which is UTF-8 and has no repeated names.
func publishMetadata(r *commit.Record) map[string]string {
	metadata := make(map[string]string, len(r.Headers)+1)
	for _, header := range r.Headers {
		name, _ := asText(header.Key)
		if slices.ContainsFunc(steeringNames, func(steering string) bool { return strings.EqualFold(steering, name) }) {
			name = "original-" + name
		}
		value, encoded := asText(header.Value)
		if encoded {
			name += "-base64"
		}
		if _, taken := metadata[name]; taken {
			name = freeName(metadata, name)
		}
		metadata[name] = value
	}
	if r.Key != nil {
		metadata["partitionKey"], _ = asText(r.Key)
	}
	return metadata
}

func freeName(metadata map[string]string, name string) string {
	for n := len(metadata); ; n++ {
		numbered := name + "-" + strconv.Itoa(n)
		if _, taken := metadata[numbered]; !taken {
			return numbered
		}
	}
}

func asText(b []byte) (text string, encoded bool) {
	if utf8.Valid(b) {
		return string(b), false
	}
	return base64.StdEncoding.EncodeToString(b), true
}

func entrySize(entry *runtimev1.BulkPublishRequestEntry) int {
	size := len(entry.GetEvent())
	for name, value := range entry.GetMetadata() {
		size += len(name) + len(value)
	}
	return size
}
