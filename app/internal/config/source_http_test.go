package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func httpPipeline(settings string) string {
	return edit("rabbitmq:\n      streams: [orders]", "http: {"+settings+"}")
}

func TestHTTPDefaultsAndPaths(t *testing.T) {
	require.Equal(t, &HTTP{Path: "/events", Key: "partitionkey", MaxBodyBytes: 4 << 20}, resolve(t, withKafka(httpPipeline("")), nil).Source.HTTP)
	require.Equal(t, "subject", resolve(t, withKafka(httpPipeline("key: Subject")), nil).Source.HTTP.Key)
	for _, path := range []string{"/", "/apis", "/shop/api"} {
		require.Equal(t, path, resolve(t, withKafka(httpPipeline("path: "+path)), nil).Source.HTTP.Path)
	}
}

func TestHTTPMistakes(t *testing.T) {
	const at = "p.yaml:9: spec.source.http."
	for _, path := range []string{"events", "/events/", "/a/../api", "//a", "/a b", "/a?b", "/a%2Fb"} {
		requireMistakes(t, withKafka(httpPipeline("path: '"+path+"'")), at+"path: not a plain path")
	}
	for _, route := range []string{"/api", "/ui", "/metrics", "/healthz", "/connectors", "/dapr"} {
		requireMistakes(t, withKafka(httpPipeline("path: "+route)), at+"path: "+route+" is kept")
		requireMistakes(t, withKafka(httpPipeline("path: "+route+"/x")), at+"path: "+route+" is kept")
	}
	requireMistakes(t, withKafka(httpPipeline("key: ce-subject")), at+"key: not the name of an attribute")
}
