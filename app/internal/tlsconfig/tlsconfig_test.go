package tlsconfig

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
	"testing"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/stretchr/testify/require"
	"software.sslmate.com/src/go-pkcs12"

	"sluice/app/internal/config"
)

const password = "s3cret-store"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// party has a self-signed certificate.
type party struct {
	key         *ecdsa.PrivateKey
	certificate *x509.Certificate
}

func newParty(name string) party {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	return party{key, must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key))))}
}

func pemSecret(kind string, content []byte) config.Secret {
	return config.Literal(string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})))
}

func (p party) pkcs8() []byte          { return must(x509.MarshalPKCS8PrivateKey(p.key)) }
func (p party) certPEM() config.Secret { return pemSecret("CERTIFICATE", p.certificate.Raw) }
func (p party) keyPEM() config.Secret  { return pemSecret("PRIVATE KEY", p.pkcs8()) }

func (p party) keyP12() []byte {
	return must(pkcs12.Modern.Encode(p.key, p.certificate, nil, password))
}

func (p party) trustP12() []byte {
	return must(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{p.certificate}, password))
}

// jks makes a key store, or without a key password a trust store.
func (p party) jks(t *testing.T, keyPassword string) []byte {
	jks, certificate := keystore.New(keystore.WithCaseExactAliases()), keystore.Certificate{Type: "X.509", Content: p.certificate.Raw}
	if keyPassword == "" {
		require.NoError(t, jks.SetTrustedCertificateEntry("CA", keystore.TrustedCertificateEntry{Certificate: certificate}))
	} else {
		entry := keystore.PrivateKeyEntry{PrivateKey: p.pkcs8(), CertificateChain: []keystore.Certificate{certificate}}
		require.NoError(t, jks.SetPrivateKeyEntry("Me", entry, []byte(keyPassword)))
	}
	var file bytes.Buffer
	require.NoError(t, jks.Store(&file, []byte(password)))
	return file.Bytes()
}

func store(t *testing.T, kind string, content []byte, password string) *config.KeyStore {
	path := filepath.Join(t.TempDir(), "store")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return &config.KeyStore{Path: path, Type: kind, Password: config.Literal(password)}
}

// handshake gives the name in the certificate that the client showed.
func handshake(t *testing.T, settings config.TLS, broker party) (string, error) {
	settings.ServerName = "broker"
	loaded, err := Load(t.Context(), &settings)
	require.NoError(t, err)
	listener := must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{broker.certificate.Raw}, PrivateKey: broker.key}},
		ClientAuth:   tls.RequireAnyClientCert,
	}))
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
	broker, client, impostor := newParty("broker"), newParty("client"), newParty("broker")
	ownKeyPassword := store(t, "JKS", client.jks(t, "s3cret-key"), password)
	ownKeyPassword.KeyPassword = config.Literal("s3cret-key")
	for name, settings := range map[string]config.TLS{
		"PEM":    {CACert: broker.certPEM(), ClientCert: client.certPEM(), ClientKey: client.keyPEM()},
		"JKS":    {TrustStore: store(t, "JKS", broker.jks(t, ""), password), KeyStore: store(t, "JKS", client.jks(t, password), password)},
		"PKCS12": {TrustStore: store(t, "PKCS12", broker.trustP12(), password), KeyStore: store(t, "PKCS12", client.keyP12(), password)},
		"mixed":  {CACert: broker.certPEM(), KeyStore: ownKeyPassword},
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
		require.NoError(t, os.WriteFile(settings.KeyStore.Path, newParty(name).keyP12(), 0o600))
		require.Equal(t, name, must(Load(t.Context(), settings)).Certificates[0].Leaf.Subject.CommonName)
	}
}

func TestErrorsNameTheCauseAndNoSecret(t *testing.T) {
	p := newParty("client")
	for _, c := range []struct {
		want     string
		settings config.TLS
	}{
		{"wrong password", config.TLS{KeyStore: store(t, "JKS", p.jks(t, password), "s3cret-wrong")}},
		{"wrong password", config.TLS{KeyStore: store(t, "PKCS12", p.keyP12(), "s3cret-wrong")}},
		{"wrong password", config.TLS{TrustStore: store(t, "JKS", p.jks(t, ""), "s3cret-wrong")}},
		{"wrong password", config.TLS{TrustStore: store(t, "PKCS12", p.trustP12(), "s3cret-wrong")}},
		{"check keyPassword", config.TLS{KeyStore: store(t, "JKS", p.jks(t, "s3cret-key"), password)}},
		{"set type: PKCS12", config.TLS{KeyStore: store(t, "JKS", p.keyP12(), password)}},
		{"set type: JKS", config.TLS{TrustStore: store(t, "PKCS12", p.jks(t, ""), password)}},
		{"neither JKS nor PKCS12", config.TLS{TrustStore: store(t, "JKS", []byte("-----BEGIN s3cret"), password)}},
		{"holds no private key", config.TLS{KeyStore: store(t, "JKS", p.jks(t, ""), password)}},
		{"holds no private key", config.TLS{KeyStore: store(t, "PKCS12", p.trustP12(), password)}},
		{"holds no trusted certificate", config.TLS{TrustStore: store(t, "JKS", p.jks(t, password), password)}},
		{"keytool -importcert", config.TLS{TrustStore: store(t, "PKCS12", p.keyP12(), password)}},
		{"no such file", config.TLS{KeyStore: &config.KeyStore{Path: filepath.Join(t.TempDir(), "gone"), Type: "JKS"}}},
		{"tls.caCert: holds no certificate", config.TLS{CACert: config.Literal("s3cret.pem")}},
		{"damaged", config.TLS{CACert: pemSecret("CERTIFICATE", []byte("junk"))}},
		{"tls.clientCert: holds no certificate", config.TLS{ClientCert: p.keyPEM(), ClientKey: p.certPEM()}},
		{"tls.clientKey: holds no private key", config.TLS{ClientCert: p.certPEM(), ClientKey: config.Literal("s3cret")}},
		{"is encrypted", config.TLS{ClientCert: p.certPEM(), ClientKey: pemSecret("ENCRYPTED PRIVATE KEY", []byte("x"))}},
		{"does not match", config.TLS{ClientCert: p.certPEM(), ClientKey: newParty("other").keyPEM()}},
		{"set both", config.TLS{ClientCert: p.certPEM()}},
		{"set either", config.TLS{ClientCert: p.certPEM(), KeyStore: &config.KeyStore{}}},
	} {
		_, err := Load(t.Context(), &c.settings)
		require.ErrorContains(t, err, c.want)
		require.NotContains(t, err.Error(), "s3cret")
	}
}
