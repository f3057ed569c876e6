// Package tlsconfig makes a TLS client configuration from PEM text and from JKS and PKCS12 files.
package tlsconfig

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"sluice/app/internal/config"
)

// Load reads every file and secret anew, so that rotated ones are picked up. Nil settings give a
// nil configuration. With neither caCert nor trustStore, the system's authorities are trusted.
// ServerName is empty unless set: the dialer knows the host.
func Load(ctx context.Context, settings *config.TLS) (*tls.Config, error) {
	if settings == nil {
		return nil, nil
	}
	roots, err := loadRoots(ctx, settings)
	if err != nil {
		return nil, err
	}
	identity, err := loadIdentity(ctx, settings)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		ServerName:         settings.ServerName,
		InsecureSkipVerify: settings.SkipVerify,
		RootCAs:            roots,
		Certificates:       identity,
	}, nil
}

func loadRoots(ctx context.Context, settings *config.TLS) (*x509.CertPool, error) {
	if !settings.CACert.IsSet() && settings.TrustStore == nil {
		return nil, nil
	}
	roots := x509.NewCertPool()
	if settings.CACert.IsSet() {
		text, err := revealCertificates(ctx, settings.CACert)
		if err == nil && !roots.AppendCertsFromPEM(text) {
			err = errors.New("its certificates are damaged")
		}
		if err != nil {
			return nil, fmt.Errorf("tls.caCert: %w", err)
		}
	}
	if store := settings.TrustStore; store != nil {
		certificates, err := loadTrustStore(ctx, store)
		if err != nil {
			return nil, fmt.Errorf("tls.trustStore %s: %w", store.Path, err)
		}
		for _, certificate := range certificates {
			roots.AddCert(certificate)
		}
	}
	return roots, nil
}

func loadIdentity(ctx context.Context, settings *config.TLS) ([]tls.Certificate, error) {
	switch hasCert, hasKey := settings.ClientCert.IsSet(), settings.ClientKey.IsSet(); {
	case settings.KeyStore != nil && (hasCert || hasKey):
		return nil, errors.New("tls: set either keyStore, or clientCert and clientKey")
	case settings.KeyStore != nil:
		identity, err := loadKeyStore(ctx, settings.KeyStore)
		if err != nil {
			return nil, fmt.Errorf("tls.keyStore %s: %w", settings.KeyStore.Path, err)
		}
		return identity, nil
	case hasCert != hasKey:
		return nil, errors.New("tls: set both clientCert and clientKey, or neither")
	case !hasCert:
		return nil, nil
	}

	chain, err := revealCertificates(ctx, settings.ClientCert)
	if err != nil {
		return nil, fmt.Errorf("tls.clientCert: %w", err)
	}
	key, err := settings.ClientKey.Reveal(ctx)
	switch {
	case err != nil:
		return nil, fmt.Errorf("tls.clientKey: %w", err)
	case !strings.Contains(key, "PRIVATE KEY-----"):
		return nil, errors.New("tls.clientKey: holds no private key; give PEM text, or {fileRef: PATH} for a file")
	case strings.Contains(key, "ENCRYPTED PRIVATE KEY-----") || strings.Contains(key, "4,ENCRYPTED"):
		return nil, errors.New("tls.clientKey: the key is encrypted; decrypt it with openssl pkey, or use a PKCS12 keyStore")
	}
	identity, err := tls.X509KeyPair(chain, []byte(key))
	if err != nil {
		return nil, fmt.Errorf("tls.clientCert and tls.clientKey: %w", err)
	}
	return []tls.Certificate{identity}, nil
}

func revealCertificates(ctx context.Context, secret config.Secret) ([]byte, error) {
	text, err := secret.Reveal(ctx)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(text, "-----BEGIN CERTIFICATE-----") {
		return nil, errors.New("holds no certificate; give PEM text, or {fileRef: PATH} for a file")
	}
	return []byte(text), nil
}

// pair goes through PEM, because only X509KeyPair checks that a key belongs to its certificate.
func pair(chain [][]byte, pkcs8Key []byte) (tls.Certificate, error) {
	var chainText []byte
	for _, certificate := range chain {
		chainText = append(chainText, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})...)
	}
	return tls.X509KeyPair(chainText, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8Key}))
}
