package dapr

import (
	"errors"
	"net"
	"os"
	"strings"
)

// Invocation gives the URL by which the sidecar invokes a method of an app, and the headers that it wants.
func Invocation(appID, method string) (url string, headers map[string]string, err error) {
	base := os.Getenv("DAPR_HTTP_ENDPOINT")
	if port := os.Getenv("DAPR_HTTP_PORT"); base == "" && port != "" {
		base = "http://" + net.JoinHostPort("127.0.0.1", port)
	}
	if base == "" {
		return "", nil, errors.New("appId needs a Dapr sidecar, and neither DAPR_HTTP_PORT nor DAPR_HTTP_ENDPOINT is set; start sluice with dapr run, or give url")
	}
	if token := os.Getenv("DAPR_API_TOKEN"); token != "" {
		headers = map[string]string{"dapr-api-token": token}
	}
	return strings.TrimSuffix(base, "/") + "/v1.0/invoke/" + appID + "/method/" + strings.TrimPrefix(method, "/"), headers, nil
}
