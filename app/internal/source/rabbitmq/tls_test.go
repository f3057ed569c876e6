package rabbitmq

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/test/certs"
	"sluice/test/stack"
)

const storePassword = "s3cret-store"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fileOf(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func fromPEM(ca, client *certs.Identity) *config.TLS {
	settings := &config.TLS{CACert: config.Literal(ca.CertPEM())}
	if client != nil {
		settings.ClientCert, settings.ClientKey = config.Literal(client.CertPEM()), config.Literal(client.KeyPEM())
	}
	return settings
}

func fromStores(t *testing.T, kind string, trust, keys []byte) *config.TLS {
	return &config.TLS{
		TrustStore: &config.KeyStore{Path: fileOf(t, trust), Type: kind, Password: config.Literal(storePassword)},
		KeyStore:   &config.KeyStore{Path: fileOf(t, keys), Type: kind, Password: config.Literal(storePassword)},
	}
}

func fromPKCS12(t *testing.T, ca, client *certs.Identity) *config.TLS {
	return fromStores(t, "PKCS12", ca.TrustPKCS12(storePassword), client.KeyPKCS12(storePassword))
}

func fromJKS(t *testing.T, ca, client *certs.Identity) *config.TLS {
	return fromStores(t, "JKS", certs.JKS(storePassword, ca, nil, ""), certs.JKS(storePassword, nil, client, storePassword))
}

// The broker also advertises a port on which nothing listens, as one behind a port mapping does.
func TestTLS(t *testing.T) {
	ca, otherCA := certs.New(certs.Options{Name: "ca"}), certs.New(certs.Options{Name: "ca"})
	server, client, address := certs.New(certs.Options{Name: "broker", Issuer: ca}), certs.New(certs.Options{Name: "bridge", Issuer: ca}), stack.FreeAddr()
	t.Setenv("RABBITMQ_ENABLED_PLUGINS", "rabbitmq_stream,rabbitmq_management,rabbitmq_auth_mechanism_ssl")
	b := connect(t, startBroker(t, stack.RabbitMQOptions{Config: map[string]string{
		"stream.listeners.ssl.1":     address,
		"stream.advertised_tls_port": strconv.Itoa(stack.FreePort()),
		"ssl_options.cacertfile":     fileOf(t, []byte(ca.CertPEM())),
		"ssl_options.certfile":       fileOf(t, []byte(server.CertPEM())),
		"ssl_options.keyfile":        fileOf(t, []byte(server.KeyPEM())),
		"ssl_options.verify":         "verify_peer",
		"ssl_cert_login_from":        "common_name",
		"auth_mechanisms.1":          "PLAIN",
		"auth_mechanisms.2":          "EXTERNAL",

		"ssl_options.fail_if_no_peer_cert": "false",
	}}))
	name, want := b.newStream(), numbered(strings.Repeat("x", 1000), 0, 500)
	b.publish(name, want)
	b.addUser("bridge", "unused", ".*")
	over := func(mechanism string, secure *config.TLS) *config.RabbitMQ {
		settings := settingsFor(address, name)
		settings.SASLMechanism, settings.TLS = mechanism, secure
		if mechanism == "EXTERNAL" {
			settings.Username, settings.Password = config.Secret{}, config.Secret{}
		}
		return settings
	}

	for form, settings := range map[string]*config.RabbitMQ{
		"TLS":               over("PLAIN", fromPEM(ca, nil)),
		"mTLS":              over("PLAIN", fromPEM(ca, client)),
		"EXTERNAL, PEM":     over("EXTERNAL", fromPEM(ca, client)),
		"EXTERNAL, JKS":     over("EXTERNAL", fromJKS(t, ca, client)),
		"EXTERNAL, PKCS12":  over("EXTERNAL", fromPKCS12(t, ca, client)),
		"skipped verifying": over("PLAIN", &config.TLS{SkipVerify: true}),
	} {
		t.Run(form, func(t *testing.T) {
			require.Equal(t, want, readAll(t, newLane(t, settings)).bodies())
			requireShares(t, patience, []int32{1}, startReplica(t, settings))
		})
	}

	wrongHost, plainPort := fromPEM(ca, client), over("PLAIN", fromPEM(ca, nil))
	wrongHost.ServerName, plainPort.Addresses = "another.example", []string{b.StreamAddr()}
	for fault, c := range map[string]struct {
		settings *config.RabbitMQ
		says     string
	}{
		"wrong CA":             {over("PLAIN", fromPEM(otherCA, nil)), "unknown authority"},
		"wrong host":           {over("PLAIN", wrongHost), "another.example"},
		"client of another CA": {over("EXTERNAL", fromPEM(ca, certs.New(certs.Options{Name: "bridge", Issuer: otherCA}))), "refused the TLS handshake"},
		"expired client":       {over("EXTERNAL", fromJKS(t, ca, certs.New(certs.Options{Name: "bridge", Issuer: ca, Expired: true}))), "expired"},
		"unknown user":         {over("EXTERNAL", fromPEM(ca, certs.New(certs.Options{Name: "nobody", Issuer: ca}))), "a user named as in the client certificate"},
		"no TLS":               {over("PLAIN", nil), "5551 with tls"},
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			err := startError(t, c.settings)
			requireStop(t, err, c.says)
			require.NotContains(t, err.Error(), storePassword)
		})
	}
	t.Run("TLS to the plain port", func(t *testing.T) {
		t.Parallel()
		require.ErrorContains(t, startError(t, plainPort), "check that this is its TLS port")
	})
	t.Run("rotated key store", func(t *testing.T) {
		secure := fromPKCS12(t, ca, certs.New(certs.Options{Name: "bridge", Issuer: ca, Expired: true}))
		l := newLane(t, over("EXTERNAL", secure))
		_, err := l.End(testContext(t))
		requireStop(t, err, "expired")
		require.NoError(t, os.Rename(fromPKCS12(t, ca, client).KeyStore.Path, secure.KeyStore.Path))
		require.EqualValues(t, len(want), endOfLane(t, l))
	})
}

// The client refuses during the TLS handshake, so no broker has to be behind the certificate.
func TestExpiredBrokerCertificate(t *testing.T) {
	t.Parallel()
	ca := certs.New(certs.Options{Name: "ca"})
	expired := certs.New(certs.Options{Name: "broker", Issuer: ca, Expired: true})
	listener := must(tls.Listen("tcp", "127.0.0.1:0", expired.Serve()))
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = conn.Read(make([]byte, 1))
			_ = conn.Close()
		}
	}()
	settings := settingsFor(listener.Addr().String(), "any")
	settings.TLS = fromPEM(ca, nil)
	requireStop(t, startError(t, settings), "has expired")
}
