package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"sluice/test/certs"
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

// addTLS gives each broker a listener.
func addTLS(dir string, kafka *stack.KafkaOptions, rabbitMQ *stack.RabbitMQOptions) (link, error) {
	authority := certs.New(certs.Options{Name: "authority"})
	broker := certs.New(certs.Options{Name: "broker", Issuer: authority})
	kafka.TLSPort = stack.FreePort()
	l := link{kafka: fmt.Sprint("127.0.0.1:", kafka.TLSPort), rabbitMQ: stack.FreeAddr(), tls: authority.Trust(), authority: authority.CertPEM()}
	file := filepath.Join(dir, "broker.pem")
	kafka.Properties["ssl.keystore.type"], kafka.Properties["ssl.keystore.location"] = "PEM", file
	rabbitMQ.Config = map[string]string{
		"stream.listeners.ssl.1": l.rabbitMQ, "stream.advertised_tls_host": "127.0.0.1",
		"ssl_options.certfile": file, "ssl_options.keyfile": file, "ssl_options.verify": "verify_none",
	}
	return l, os.WriteFile(file, []byte(broker.KeyPEM()+broker.CertPEM()), 0o600)
}

func (l link) dialRabbitMQ(ctx context.Context) (net.Conn, error) {
	if l.tls != nil {
		return (&tls.Dialer{Config: l.tls}).DialContext(ctx, "tcp", l.rabbitMQ)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", l.rabbitMQ)
}
