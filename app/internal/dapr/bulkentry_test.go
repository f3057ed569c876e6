package dapr

import (
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/components/commit"
)

func TestHeadersNeitherSteerAPublishNorReplaceEachOther(t *testing.T) {
	r := commit.Record{Key: []byte{0xff}}
	for _, h := range [][2]string{{"a", "1"}, {"a", "2"}, {"PartitionKey", "steer"}, {"ttlInSeconds", "1"}, {"bytes", "\xfe"}} {
		r.Headers = append(r.Headers, commit.Header{Key: []byte(h[0]), Value: []byte(h[1])})
	}
	require.Equal(t, map[string]string{
		"a": "1", "a-1": "2", "original-PartitionKey": "steer", "original-ttlInSeconds": "1", "bytes-base64": "/g==", "partitionKey": "/w==",
	}, publishMetadata(&r))
}
