package kafkaconf

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

type tlsSettings struct {
	skipVerify    bool
	ca, cert, key secret // each may be nil
}

// readTLS gives nil for plain text. As in Dapr, TLS is on for every authType but none.
func readTLS(r *reader, authType string) *tlsSettings {
	t := &tlsSettings{
		skipVerify: r.flag("skipVerify", false),
		ca:         r.secret("caCert"),
		cert:       r.secret("clientCert"),
		key:        r.secret("clientKey"),
	}
	disabled := r.flag("disableTls", authType == authNone)
	switch {
	case authType == authNone && !disabled:
		r.fail("disableTls", "is false, but authType none is plain text; for TLS without a login use authType certificate")
	case disabled && (authType == authMTLS || authType == authCertificate):
		r.fail("disableTls", "is true, but authType %s needs TLS", authType)
	case disabled:
		const reason = "while TLS is off, as it is with authType none or disableTls"
		r.unused(reason, "clientCert", "clientKey")
		if authType == authNone || authType == authPassword { // else they serve the token endpoint
			r.unused(reason, "caCert")
		}
	case authType == authMTLS || r.given("clientCert") || r.given("clientKey"):
		r.require("a client certificate needs both clientCert and clientKey", "clientCert", "clientKey")
	}
	if err := t.addRoots(x509.NewCertPool()); err != nil {
		r.fail("caCert", "%v", errNoCertificate)
	}
	if _, err := t.identity(); err != nil {
		r.fail("clientCert", "%v", errBadPair)
	}
	if disabled {
		return nil
	}
	return t
}

// The parsers' own errors can quote what they were given, which may be a private key.
var (
	errNoCertificate = errors.New("holds no PEM certificate; give the PEM text, or {fileRef: PATH}")
	errBadPair       = errors.New("must be a PEM certificate, and clientKey its unencrypted PEM private key")
)

// load builds the configuration for one connection, so that rotated files take effect.
func (t *tlsSettings) load() (config *tls.Config, err error) {
	config = &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: t.skipVerify}
	if t.ca != nil {
		config.RootCAs = x509.NewCertPool()
		if err := t.addRoots(config.RootCAs); err != nil {
			return nil, err
		}
	}
	config.Certificates, err = t.identity()
	return config, err
}

func (t *tlsSettings) addRoots(pool *x509.CertPool) error {
	if t.ca == nil {
		return nil
	}
	pem, err := t.ca()
	if err == nil && !pool.AppendCertsFromPEM([]byte(pem)) {
		return &credentialError{fmt.Errorf("caCert %w", errNoCertificate)}
	}
	return err
}

func (t *tlsSettings) identity() ([]tls.Certificate, error) {
	if t.cert == nil || t.key == nil {
		return nil, nil
	}
	cert, certErr := t.cert()
	key, keyErr := t.key()
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	if err != nil {
		return nil, &credentialError{fmt.Errorf("clientCert %w", errBadPair)}
	}
	return []tls.Certificate{pair}, nil
}
