package api

import (
	"fmt"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestConnectionsPastTheLimitAreRefusedAtOnce(t *testing.T) {
	s, err := Listen(Options{Address: "127.0.0.1:0"})
	require.NoError(t, err)
	defer s.Close()
	load(t, s)
	// ask gives all that is said until the server hangs up.
	ask := func(others int64, path, headers string) string {
		s.connections.open.Store(others)
		conn, err := net.Dial("tcp", s.Address())
		require.NoError(t, err)
		require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		_, _ = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: localhost\r\n%s\r\n", path, headers) // It may be closed already.
		said, err := io.ReadAll(conn)
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
		require.NoError(t, conn.Close())
		require.Eventually(t, func() bool { return s.connections.open.Load() == others }, time.Minute, time.Millisecond)
		return string(said)
	}
	require.Contains(t, ask(maxConnections-1, "/api/v1/status", "Connection: close\r\n"), "200 OK")
	require.Regexp(t, `(?s)503 .*Retry-After: 1.*4096 connections`, ask(maxConnections, "/api/v1/status", ""))
	require.Contains(t, ask(maxConnections, "/healthz", ""), "200 OK")
	require.Empty(t, ask(maxConnections+spareConnections, "/healthz", ""))
}
