package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"sluice/test/stack"
)

const roundTrip = 20 * time.Millisecond

type linkKind int

const (
	onLoopback linkKind = iota
	overTLS
	farAway
)

// link is one way to both brokers.
type link struct {
	kafka, rabbitMQ string
	tls             *tls.Config // nil for none
	authority       string      // as PEM
}

// addTLS gives each broker a listener with the certificate that Go has for loopback tests.
func addTLS(dir string, kafka *stack.KafkaOptions, rabbitMQ *stack.RabbitMQOptions) (link, error) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		return link{}, err
	}
	kafka.TLSPort = stack.FreePort()
	l := link{
		kafka: fmt.Sprint("127.0.0.1:", kafka.TLSPort), rabbitMQ: stack.FreeAddr(), tls: server.Client().Transport.(*http.Transport).TLSClientConfig,
		authority: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
	}
	file := filepath.Join(dir, "broker.pem")
	kafka.Properties["ssl.keystore.type"], kafka.Properties["ssl.keystore.location"] = "PEM", file
	rabbitMQ.Config = map[string]string{
		"stream.listeners.ssl.1": l.rabbitMQ, "stream.advertised_tls_host": "127.0.0.1",
		"ssl_options.certfile": file, "ssl_options.keyfile": file, "ssl_options.verify": "verify_none",
	}
	return l, os.WriteFile(file, append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), l.authority...), 0o600)
}

func (l link) dialRabbitMQ(ctx context.Context) (net.Conn, error) {
	if l.tls != nil {
		return (&tls.Dialer{Config: l.tls}).DialContext(ctx, "tcp", l.rabbitMQ)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", l.rabbitMQ)
}
