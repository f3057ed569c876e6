package target

import (
	"bufio"
	"bytes"
	"net"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// BenchmarkCall shows what direct.go saves. The CPU time includes that of a server that does next to nothing.
func BenchmarkCall(b *testing.B) {
	const callers = 16
	body := append(bytes.Repeat([]byte("x"), 1023), 0)
	url := answerAtEachZero(b)
	for _, path := range []string{"direct", "transport"} {
		b.Run(path, func(b *testing.B) {
			to := targetAt(b, url, Options{Parallelism: callers})
			require.NoError(b, to.Check(b.Context()))
			if path == "transport" {
				to.address.Load().direct = ""
			}
			b.ReportAllocs()
			before := cpuTime(b)
			var calling sync.WaitGroup
			for first := range callers {
				calling.Go(func() {
					caller := NewCaller(b.Context())
					defer caller.Close()
					for i := first; i < b.N; i += callers {
						_, err := to.Call(caller, nil, body)
						assert.NoError(b, err)
					}
				})
			}
			calling.Wait()
			b.ReportMetric(float64(cpuTime(b)-before)/float64(b.N), "cpu-ns/op")
		})
	}
}

func answerAtEachZero(b *testing.B) (url string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	b.Cleanup(func() { listener.Close() })
	answer := []byte("HTTP/1.1 204 No Content\r\n\r\n")
	serve := func(conn net.Conn) {
		defer conn.Close()
		var err error
		for in := bufio.NewReader(conn); err == nil; {
			if _, err = in.ReadSlice(0); err == nil {
				_, err = conn.Write(answer)
			}
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return "http://" + listener.Addr().String()
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
