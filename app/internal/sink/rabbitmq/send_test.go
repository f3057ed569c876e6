package rabbitmq

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"sluice/test/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

func newTarget(t *testing.T, broker *stack.RabbitMQ) Target {
	return Target{Address: broker.StreamAddr(), VHost: "/", Username: "guest", Password: "guest", Stream: stack.Name(t), Create: true}
}

// readBack reads a stream from its start, over another protocol and with another client.
func readBack(t *testing.T, broker *stack.RabbitMQ, name string) (next func() amqp091.Delivery) {
	connection, err := amqp091.Dial(broker.AMQPURL())
	require.NoError(t, err)
	t.Cleanup(func() { connection.Close() })
	channel, err := connection.Channel()
	require.NoError(t, err)
	require.NoError(t, channel.Qos(60_000, 0, false))
	deliveries, err := channel.Consume(name, "", false, false, false, false, amqp091.Table{"x-stream-offset": "first"})
	require.NoError(t, err)
	return func() (delivery amqp091.Delivery) {
		select {
		case delivery = <-deliveries:
		case <-time.After(20 * time.Second):
			t.Fatal("no message")
		}
		return delivery
	}
}

func manage(t *testing.T, broker *stack.RabbitMQ, method, path, body string) {
	request, err := http.NewRequestWithContext(t.Context(), method, broker.ManagementURL()+"/api/"+path, strings.NewReader(body))
	require.NoError(t, err)
	request.SetBasicAuth("guest", "guest")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Less(t, response.StatusCode, 300)
}

// typeLines starts a send and gives it one line. It returns once that has been read, so the stream exists.
func typeLines(ctx context.Context, t *testing.T, target Target) (keyboard io.Writer, result <-chan error) {
	input, writer := io.Pipe()
	t.Cleanup(func() { writer.Close() })
	done := make(chan error, 1)
	go func() {
		_, err := SendLines(ctx, target, Lines{}, input)
		input.CloseWithError(err)
		done <- err
	}()
	_, err := io.WriteString(writer, "first\npart of a line")
	require.NoError(t, err)
	return writer, done
}

func TestPipedLinesArriveInOrder(t *testing.T) {
	t.Parallel()
	broker := stack.SharedRabbitMQ(t)
	target := newTarget(t, broker)
	const count = 20_000 // more than the window holds
	var input strings.Builder
	for i := range count {
		fmt.Fprintf(&input, "{\"id\":%d}\n", i)
	}
	longest := `{"id":"last","pad":"` + strings.Repeat("x", MaxLine-22) + `"}`
	require.Len(t, longest, MaxLine)

	sent, err := SendLines(t.Context(), target, Lines{IDField: "id", ContentType: "application/json"}, strings.NewReader(input.String()+longest))
	require.NoError(t, err)
	require.Equal(t, count+1, sent)
	next := readBack(t, broker, target.Stream)
	for i := range count {
		got := next()
		require.Equal(t, fmt.Sprintf(`{"id":%d} %[1]d application/json`, i), string(got.Body)+" "+got.MessageId+" "+got.ContentType)
	}
	require.True(t, longest == string(next().Body))
}

func TestBadLineStopsAfterTheLinesBeforeIt(t *testing.T) {
	t.Parallel()
	target := newTarget(t, stack.SharedRabbitMQ(t))
	for line, want := range map[string]string{
		`{"other":1}`: `line 2: no top-level field "id"`,
		`{"id":"` + strings.Repeat("x", MaxLine*2/3) + `"}`: "line 2: with its id it does not fit in a frame",
	} {
		sent, err := SendLines(t.Context(), target, Lines{IDField: "id"}, strings.NewReader("{\"id\":1}\n"+line+"\n{\"id\":3}\n"))
		require.ErrorContains(t, err, want)
		require.Equal(t, 1, sent)
	}
}

func TestTypedLineArrivesAtOnce(t *testing.T) {
	t.Parallel()
	broker := stack.SharedRabbitMQ(t)
	target := newTarget(t, broker)
	ctx, interrupt := context.WithCancel(t.Context())
	_, result := typeLines(ctx, t, target)
	require.Equal(t, "first", string(readBack(t, broker, target.Stream)().Body))
	interrupt()
	require.ErrorIs(t, <-result, context.Canceled)
}

func TestDeletedStreamEndsTheSend(t *testing.T) {
	t.Parallel()
	broker := stack.SharedRabbitMQ(t)
	target := newTarget(t, broker)
	_, result := typeLines(t.Context(), t, target)
	manage(t, broker, http.MethodDelete, "queues/%2F/"+target.Stream, "")
	require.ErrorContains(t, <-result, target.Stream)
}

func TestAwkwardCredentials(t *testing.T) {
	t.Parallel()
	broker := stack.SharedRabbitMQ(t)
	target := newTarget(t, broker)
	target.Username, target.Password, target.VHost = "a@b:"+target.Stream, "s3cret/?#% +:@é", "v/h+% "+target.Stream
	user, vhost := url.PathEscape(target.Username), url.PathEscape(target.VHost)
	manage(t, broker, http.MethodPut, "users/"+user, fmt.Sprintf(`{"password":%q,"tags":""}`, target.Password))
	defer manage(t, broker, http.MethodDelete, "users/"+user, "")
	manage(t, broker, http.MethodPut, "vhosts/"+vhost, "{}")
	defer manage(t, broker, http.MethodDelete, "vhosts/"+vhost, "")
	send := func() error {
		_, err := SendLines(t.Context(), target, Lines{}, strings.NewReader("a"))
		require.NotContains(t, fmt.Sprint(err), "s3cret")
		return err
	}

	require.ErrorContains(t, send(), "has no access")
	manage(t, broker, http.MethodPut, "permissions/"+vhost+"/"+user, `{"configure":"","write":".*","read":""}`)
	require.ErrorContains(t, send(), "configure to create it")
	manage(t, broker, http.MethodPut, "permissions/"+vhost+"/"+user, `{"configure":".*","write":".*","read":""}`)
	require.NoError(t, send())
	target.Password += "%zz"
	require.ErrorIs(t, send(), ErrLogin)
}

func TestBrokerThatIsDown(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	_, err = SendLines(t.Context(), Target{Address: listener.Addr().String(), Stream: "orders"}, Lines{}, strings.NewReader("a"))
	require.ErrorContains(t, err, "connection refused; check the address")
}

// serverCertificate writes a self-signed certificate for 127.0.0.1 and its key to one file.
func serverCertificate(t *testing.T) (path string, roots *x509.CertPool) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	path, roots = filepath.Join(t.TempDir(), "server.pem"), x509.NewCertPool()
	roots.AddCert(server.Certificate())
	require.NoError(t, os.WriteFile(path, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	return path, roots
}

func TestBrokerThatAdvertisesADeadAddress(t *testing.T) {
	t.Parallel()
	certificate, roots := serverCertificate(t)
	tlsAddress, deadPort := "127.0.0.1:"+strconv.Itoa(stack.FreePort()), strconv.Itoa(stack.FreePort())
	broker, err := stack.StartRabbitMQ(t.Context(), stack.RabbitMQOptions{Config: map[string]string{
		"stream.advertised_port": deadPort, "stream.advertised_tls_port": deadPort,
		"stream.listeners.ssl.1": tlsAddress, "ssl_options.certfile": certificate, "ssl_options.keyfile": certificate,
		"ssl_options.verify": "verify_none", "stream.frame_max": "16384",
	}})
	require.NoError(t, err)
	defer broker.Stop()

	t.Run("TLS", func(t *testing.T) {
		target := newTarget(t, broker)
		target.Address, target.TLS = tlsAddress, &tls.Config{RootCAs: roots}
		sent, err := SendLines(t.Context(), target, Lines{}, strings.NewReader("a"))
		require.NoError(t, err)
		require.Equal(t, 1, sent)

		target.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		_, err = SendLines(t.Context(), target, Lines{}, strings.NewReader("a"))
		require.ErrorContains(t, err, "unknown authority")
	})

	t.Run("a sink with TLS and small frames", func(t *testing.T) {
		l, records := laneOn(t, broker), logOf(0, "a", 1000)
		l.Settings.Addresses = []string{tlsAddress}
		l.LoadTLS = func(context.Context) (*tls.Config, error) { return &tls.Config{RootCAs: roots}, nil }
		records[999].Value = make([]byte, 16384)
		n, err := l.open().Write(t.Context(), records, nil)
		require.Equal(t, 999, n)
		require.ErrorContains(t, err, "stream.frame_max")
		l.requireStream(l.Settings.Stream, records[:999])
	})

	t.Run("dies before it confirms", func(t *testing.T) {
		target := newTarget(t, broker)
		keyboard, result := typeLines(t.Context(), t, target)
		broker.Nodes[0].Freeze()
		_, err := io.WriteString(keyboard, strings.Repeat("more\n", 100))
		require.NoError(t, err)
		_, err = io.WriteString(keyboard, "\n") // read only once most of those lines are sent
		require.NoError(t, err)
		broker.Nodes[0].Kill()
		require.ErrorContains(t, <-result, "unconfirmed")
	})
}
