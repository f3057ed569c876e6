package tlsconfig

import (
	"crypto/tls"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/test/certs"
)

const password = "s3cret-store"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func pemSecret(kind string, content []byte) config.Secret {
	return config.Literal(string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})))
}

func store(t *testing.T, kind string, content []byte, password string) *config.KeyStore {
	path := filepath.Join(t.TempDir(), "store")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return &config.KeyStore{Path: path, Type: kind, Password: config.Literal(password)}
}

// handshake gives the name in the certificate that the client showed.
func handshake(t *testing.T, settings config.TLS, broker *certs.Identity) (string, error) {
	settings.ServerName = "broker"
	loaded, err := Load(t.Context(), &settings)
	require.NoError(t, err)
	serve := broker.Serve()
	serve.ClientAuth = tls.RequireAnyClientCert
	listener := must(tls.Listen("tcp", "127.0.0.1:0", serve))
	defer listener.Close()
	client := tls.Client(must(net.Dial("tcp", listener.Addr().String())), loaded)
	defer client.Close()
	server := must(listener.Accept()).(*tls.Conn)
	defer server.Close()
	done := make(chan error, 1)
	go func() { done <- server.Handshake() }()
	if err := client.Handshake(); err != nil {
		return "", err
	}
	require.NoError(t, <-done)
	return server.ConnectionState().PeerCertificates[0].Subject.CommonName, nil
}

func TestEachFormMakesMutualTLS(t *testing.T) {
	broker, client, impostor := certs.New(certs.Options{Name: "broker"}), certs.New(certs.Options{Name: "client"}), certs.New(certs.Options{Name: "broker"})
	ownKeyPassword := store(t, "JKS", certs.JKS(password, nil, client, "s3cret-key"), password)
	ownKeyPassword.KeyPassword = config.Literal("s3cret-key")
	for name, settings := range map[string]config.TLS{
		"PEM":    {CACert: config.Literal(broker.CertPEM()), ClientCert: config.Literal(client.CertPEM()), ClientKey: config.Literal(client.KeyPEM())},
		"JKS":    {TrustStore: store(t, "JKS", certs.JKS(password, broker, nil, ""), password), KeyStore: store(t, "JKS", certs.JKS(password, nil, client, password), password)},
		"PKCS12": {TrustStore: store(t, "PKCS12", broker.TrustPKCS12(password), password), KeyStore: store(t, "PKCS12", client.KeyPKCS12(password), password)},
		"mixed":  {CACert: config.Literal(broker.CertPEM()), KeyStore: ownKeyPassword},
	} {
		shown, err := handshake(t, settings, broker)
		require.NoError(t, err, name)
		require.Equal(t, "client", shown, name)

		_, err = handshake(t, settings, impostor)
		require.ErrorAs(t, err, new(*tls.CertificateVerificationError), name)
		settings.SkipVerify = true
		_, err = handshake(t, settings, impostor)
		require.NoError(t, err, name)
	}
}

func TestDefaults(t *testing.T) {
	require.Nil(t, must(Load(t.Context(), nil)))
	require.Equal(t, &tls.Config{MinVersion: tls.VersionTLS12}, must(Load(t.Context(), &config.TLS{})))
}

func TestRotatedFileIsPickedUp(t *testing.T) {
	settings := &config.TLS{KeyStore: store(t, "PKCS12", nil, password)}
	for _, name := range []string{"old", "new"} {
		require.NoError(t, os.WriteFile(settings.KeyStore.Path, certs.New(certs.Options{Name: name}).KeyPKCS12(password), 0o600))
		require.Equal(t, name, must(Load(t.Context(), settings)).Certificates[0].Leaf.Subject.CommonName)
	}
}

func TestErrorsNameTheCauseAndNoSecret(t *testing.T) {
	p := certs.New(certs.Options{Name: "client"})
	for _, c := range []struct {
		want     string
		settings config.TLS
	}{
		{"wrong password", config.TLS{KeyStore: store(t, "JKS", certs.JKS(password, nil, p, password), "s3cret-wrong")}},
		{"wrong password", config.TLS{KeyStore: store(t, "PKCS12", p.KeyPKCS12(password), "s3cret-wrong")}},
		{"wrong password", config.TLS{TrustStore: store(t, "JKS", certs.JKS(password, p, nil, ""), "s3cret-wrong")}},
		{"wrong password", config.TLS{TrustStore: store(t, "PKCS12", p.TrustPKCS12(password), "s3cret-wrong")}},
		{"check keyPassword", config.TLS{KeyStore: store(t, "JKS", certs.JKS(password, nil, p, "s3cret-key"), password)}},
		{"set type: PKCS12", config.TLS{KeyStore: store(t, "JKS", p.KeyPKCS12(password), password)}},
		{"set type: JKS", config.TLS{TrustStore: store(t, "PKCS12", certs.JKS(password, p, nil, ""), password)}},
		{"neither JKS nor PKCS12", config.TLS{TrustStore: store(t, "JKS", []byte("-----BEGIN s3cret"), password)}},
		{"holds no private key", config.TLS{KeyStore: store(t, "JKS", certs.JKS(password, p, nil, ""), password)}},
		{"holds no private key", config.TLS{KeyStore: store(t, "PKCS12", p.TrustPKCS12(password), password)}},
		{"holds no trusted certificate", config.TLS{TrustStore: store(t, "JKS", certs.JKS(password, nil, p, password), password)}},
		{"keytool -importcert", config.TLS{TrustStore: store(t, "PKCS12", p.KeyPKCS12(password), password)}},
		{"no such file", config.TLS{KeyStore: &config.KeyStore{Path: filepath.Join(t.TempDir(), "gone"), Type: "JKS"}}},
		{"tls.caCert: holds no certificate", config.TLS{CACert: config.Literal("s3cret.pem")}},
		{"damaged", config.TLS{CACert: pemSecret("CERTIFICATE", []byte("junk"))}},
		{"tls.clientCert: holds no certificate", config.TLS{ClientCert: config.Literal(p.KeyPEM()), ClientKey: config.Literal(p.CertPEM())}},
		{"tls.clientKey: holds no private key", config.TLS{ClientCert: config.Literal(p.CertPEM()), ClientKey: config.Literal("s3cret")}},
		{"is encrypted", config.TLS{ClientCert: config.Literal(p.CertPEM()), ClientKey: pemSecret("ENCRYPTED PRIVATE KEY", []byte("x"))}},
		{"does not match", config.TLS{ClientCert: config.Literal(p.CertPEM()), ClientKey: config.Literal(certs.New(certs.Options{Name: "other"}).KeyPEM())}},
		{"set both", config.TLS{ClientCert: config.Literal(p.CertPEM())}},
		{"set either", config.TLS{ClientCert: config.Literal(p.CertPEM()), KeyStore: &config.KeyStore{}}},
	} {
		_, err := Load(t.Context(), &c.settings)
		require.ErrorContains(t, err, c.want)
		require.NotContains(t, err.Error(), "s3cret")
	}
}
