// Package certs makes certificates for tests, and gives them in each form that sluice reads. An error is a panic.
package certs

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

// Options describe a certificate.
type Options struct {
	Name    string    // the common name, and a DNS name
	Issuer  *Identity // without one it signs itself, and can sign others
	IP      string    // by default 127.0.0.1
	Expired bool
	RSA     bool // in place of ECDSA
}

// Identity is a certificate with its key.
type Identity struct {
	Certificate *x509.Certificate
	Key         crypto.Signer
}

// New makes an identity.
func New(options Options) *Identity {
	own := &Identity{Certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: options.Name}, DNSNames: []string{options.Name}, IPAddresses: []net.IP{net.ParseIP(cmp.Or(options.IP, "127.0.0.1"))},
		NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: options.Issuer == nil, BasicConstraintsValid: true,
	}}
	if options.Expired {
		own.Certificate.NotAfter = time.Now().Add(-time.Hour)
	}
	if options.RSA {
		own.Key = must(rsa.GenerateKey(rand.Reader, 2048))
	} else {
		own.Key = must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	}
	issuer := cmp.Or(options.Issuer, own)
	own.Certificate = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, own.Certificate, issuer.Certificate, own.Key.Public(), issuer.Key))))
	return own
}

// CertPEM is the certificate.
func (i *Identity) CertPEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.Certificate.Raw}))
}

// KeyPEM is the key, as PKCS #8.
func (i *Identity) KeyPEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: i.pkcs8()}))
}

func (i *Identity) pkcs8() []byte { return must(x509.MarshalPKCS8PrivateKey(i.Key)) }

// Serve gives the settings of a server that shows the certificate.
func (i *Identity) Serve() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{i.Certificate.Raw}, PrivateKey: i.Key}}}
}

// Trust gives the settings of a client that trusts the certificate.
func (i *Identity) Trust() *tls.Config {
	pool := x509.NewCertPool()
	pool.AddCert(i.Certificate)
	return &tls.Config{RootCAs: pool}
}

// KeyPKCS12 is a key store.
func (i *Identity) KeyPKCS12(password string) []byte {
	return must(pkcs12.Modern.Encode(i.Key, i.Certificate, nil, password))
}

// TrustPKCS12 is a trust store.
func (i *Identity) TrustPKCS12(password string) []byte {
	return must(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{i.Certificate}, password))
}

// JKS is a Java store that trusts one identity and holds another's key. Either may be nil.
func JKS(password string, trusted, keyed *Identity, keyPassword string) []byte {
	store := keystore.New(keystore.WithCaseExactAliases())
	if trusted != nil {
		check(store.SetTrustedCertificateEntry("CA", keystore.TrustedCertificateEntry{Certificate: trusted.forJava()}))
	}
	if keyed != nil {
		entry := keystore.PrivateKeyEntry{PrivateKey: keyed.pkcs8(), CertificateChain: []keystore.Certificate{keyed.forJava()}}
		check(store.SetPrivateKeyEntry("Me", entry, []byte(keyPassword)))
	}
	var file bytes.Buffer
	check(store.Store(&file, []byte(password)))
	return file.Bytes()
}

func (i *Identity) forJava() keystore.Certificate {
	return keystore.Certificate{Type: "X.509", Content: i.Certificate.Raw}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
