package dapr

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
)

// SidecarEndpoint gives the address of the sidecar that the environment names, or "" if there is none.
func SidecarEndpoint() string {
	if port := os.Getenv("DAPR_GRPC_PORT"); port != "" && os.Getenv("DAPR_GRPC_ENDPOINT") == "" {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return os.Getenv("DAPR_GRPC_ENDPOINT")
}

// dial replaces go-sdk's own, which backs off for up to two minutes after a sidecar restart and
// writes a large call in 32 KiB pieces.
func dial(endpoint string) (*grpc.ClientConn, error) {
	target, query, _ := strings.Cut(endpoint, "?")
	options, err := url.ParseQuery(query)
	if err != nil {
		return nil, fmt.Errorf("DAPR_GRPC_ENDPOINT: %w", err)
	}
	target, secure := strings.CutPrefix(strings.TrimPrefix(target, "http://"), "https://")
	transport := insecure.NewCredentials()
	if secure || options.Get("tls") == "true" {
		transport = credentials.NewTLS(&tls.Config{MinVersion: tls.VersionTLS12})
	}
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 50*time.Millisecond, time.Second
	return grpc.NewClient(target,
		grpc.WithTransportCredentials(transport),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 5 * time.Second}),
		grpc.WithWriteBufferSize(1<<20),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(newCodec())),
		grpc.WithUnaryInterceptor(withTokenAndTimeout),
	)
}

func withTokenAndTimeout(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if token := os.Getenv("DAPR_API_TOKEN"); token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "dapr-api-token", token)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return invoke(ctx, method, req, reply, conn, options...)
}
