package rabbitmq

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/stretchr/testify/require"
	"software.sslmate.com/src/go-pkcs12"

	"sluice/app/internal/config"
	"sluice/test/stack"
)

const storePassword = "s3cret-store"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type identity struct {
	*x509.Certificate
	key *ecdsa.PrivateKey
}

// issue makes a certificate for 127.0.0.1 or, without an issuer, an authority.
func issue(issuer *identity, name string, validFor time.Duration) *identity {
	own := &identity{key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), Certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().Add(validFor),
		KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true,
	}}
	if issuer == nil {
		issuer, own.IsCA, own.KeyUsage = own, true, x509.KeyUsageCertSign
	}
	own.Certificate = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, own.Certificate, issuer.Certificate, own.key.Public(), issuer.key))))
	return own
}

func (i *identity) keyDER() []byte { return must(x509.MarshalPKCS8PrivateKey(i.key)) }

func (i *identity) certPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.Raw})
}

func (i *identity) keyPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: i.keyDER()})
}

func fileOf(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func fromPEM(ca, client *identity) *config.TLS {
	settings := &config.TLS{CACert: config.Literal(string(ca.certPEM()))}
	if client != nil {
		settings.ClientCert, settings.ClientKey = config.Literal(string(client.certPEM())), config.Literal(string(client.keyPEM()))
	}
	return settings
}

func fromStores(t *testing.T, kind string, trust, keys []byte) *config.TLS {
	return &config.TLS{
		TrustStore: &config.KeyStore{Path: fileOf(t, trust), Type: kind, Password: config.Literal(storePassword)},
		KeyStore:   &config.KeyStore{Path: fileOf(t, keys), Type: kind, Password: config.Literal(storePassword)},
	}
}

func fromPKCS12(t *testing.T, ca, client *identity) *config.TLS {
	return fromStores(t, "PKCS12",
		must(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{ca.Certificate}, storePassword)),
		must(pkcs12.Modern.Encode(client.key, client.Certificate, nil, storePassword)))
}

func fromJKS(t *testing.T, ca, client *identity) *config.TLS {
	var trustBytes, keyBytes bytes.Buffer
	trust, keys := keystore.New(), keystore.New()
	require.NoError(t, trust.SetTrustedCertificateEntry("ca", keystore.TrustedCertificateEntry{Certificate: keystore.Certificate{Type: "X.509", Content: ca.Raw}}))
	require.NoError(t, keys.SetPrivateKeyEntry("client", keystore.PrivateKeyEntry{
		PrivateKey: client.keyDER(), CertificateChain: []keystore.Certificate{{Type: "X.509", Content: client.Raw}},
	}, []byte(storePassword)))
	require.NoError(t, trust.Store(&trustBytes, []byte(storePassword)))
	require.NoError(t, keys.Store(&keyBytes, []byte(storePassword)))
	return fromStores(t, "JKS", trustBytes.Bytes(), keyBytes.Bytes())
}

// The broker also advertises a port on which nothing listens, as one behind a port mapping does.
func TestTLS(t *testing.T) {
	ca, otherCA := issue(nil, "ca", time.Hour), issue(nil, "ca", time.Hour)
	server, client, address := issue(ca, "broker", time.Hour), issue(ca, "bridge", time.Hour), stack.FreeAddr()
	t.Setenv("RABBITMQ_ENABLED_PLUGINS", "rabbitmq_stream,rabbitmq_management,rabbitmq_auth_mechanism_ssl")
	b := connect(t, startBroker(t, stack.RabbitMQOptions{Config: map[string]string{
		"stream.listeners.ssl.1":     address,
		"stream.advertised_tls_port": strconv.Itoa(stack.FreePort()),
		"ssl_options.cacertfile":     fileOf(t, ca.certPEM()),
		"ssl_options.certfile":       fileOf(t, server.certPEM()),
		"ssl_options.keyfile":        fileOf(t, server.keyPEM()),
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
		"client of another CA": {over("EXTERNAL", fromPEM(ca, issue(otherCA, "bridge", time.Hour))), "refused the TLS handshake"},
		"expired client":       {over("EXTERNAL", fromJKS(t, ca, issue(ca, "bridge", -time.Hour))), "expired"},
		"unknown user":         {over("EXTERNAL", fromPEM(ca, issue(ca, "nobody", time.Hour))), "a user named as in the client certificate"},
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
		secure := fromPKCS12(t, ca, issue(ca, "bridge", -time.Hour))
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
	ca := issue(nil, "ca", time.Hour)
	expired := issue(ca, "broker", -time.Hour)
	listener := must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(expired.certPEM(), expired.keyPEM()))}}))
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
