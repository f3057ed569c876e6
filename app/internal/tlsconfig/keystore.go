package tlsconfig

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"sluice/app/internal/config"
)

const (
	typeJKS    = "JKS"
	typePKCS12 = "PKCS12"
)

var (
	errPassword      = errors.New("wrong password, or the file is damaged")
	errNoCertificate = errors.New("holds no trusted certificate; add the broker's CA with keytool -importcert, or give it as caCert")
	errNoKey         = errors.New("holds no private key; if it is a trust store, give it as trustStore")
)

// readStore checks the type first, because the libraries report a wrong one as a parsing error.
func readStore(ctx context.Context, store *config.KeyStore) (content []byte, password string, err error) {
	if content, err = os.ReadFile(store.Path); err != nil {
		return nil, "", err
	}
	var actual string
	switch {
	case bytes.HasPrefix(content, []byte{0xfe, 0xed, 0xfe, 0xed}):
		actual = typeJKS
	case bytes.HasPrefix(content, []byte{0x30}): // an ASN.1 sequence
		actual = typePKCS12
	default:
		return nil, "", errors.New("the file is neither JKS nor PKCS12; give PEM files as caCert, clientCert and clientKey")
	}
	if actual != store.Type {
		return nil, "", fmt.Errorf("the file is not %s; set type: %s", store.Type, actual)
	}
	if password, err = store.Password.Reveal(ctx); err != nil {
		return nil, "", fmt.Errorf("password: %w", err)
	}
	return content, password, nil
}

func openJKS(content []byte, password string) (keystore.KeyStore, error) {
	jks := keystore.New(keystore.WithOrderedAliases(), keystore.WithCaseExactAliases())
	err := jks.Load(bytes.NewReader(content), []byte(password))
	if err != nil && strings.Contains(err.Error(), "invalid digest") { // the library has no error value for it
		err = errPassword
	}
	return jks, err
}

func loadTrustStore(ctx context.Context, store *config.KeyStore) ([]*x509.Certificate, error) {
	content, password, err := readStore(ctx, store)
	if err != nil {
		return nil, err
	}
	decode := trustedInPKCS12
	if store.Type == typeJKS {
		decode = trustedInJKS
	}
	certificates, err := decode(content, password)
	if err == nil && len(certificates) == 0 {
		return nil, errNoCertificate
	}
	return certificates, err
}

func trustedInJKS(content []byte, password string) (certificates []*x509.Certificate, _ error) {
	jks, err := openJKS(content, password)
	if err != nil {
		return nil, err
	}
	for _, alias := range jks.Aliases() {
		if !jks.IsTrustedCertificateEntry(alias) {
			continue
		}
		entry, err := jks.GetTrustedCertificateEntry(alias)
		if err != nil {
			return nil, fmt.Errorf("entry %q: %w", alias, err)
		}
		certificate, err := x509.ParseCertificate(entry.Certificate.Content)
		if err != nil {
			return nil, fmt.Errorf("entry %q: %w", alias, err)
		}
		certificates = append(certificates, certificate)
	}
	return certificates, nil
}

func trustedInPKCS12(content []byte, password string) ([]*x509.Certificate, error) {
	certificates, err := pkcs12.DecodeTrustStore(content, password)
	switch {
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return nil, errPassword
	case err != nil:
		return nil, fmt.Errorf("not a store of trusted certificates alone (%w); make one with keytool -importcert, or give the CA as caCert", err)
	}
	return certificates, nil
}

// loadKeyStore gives every identity in the store. The handshake picks the first that the broker accepts.
func loadKeyStore(ctx context.Context, store *config.KeyStore) ([]tls.Certificate, error) {
	content, password, err := readStore(ctx, store)
	if err != nil {
		return nil, err
	}
	if store.Type == typePKCS12 {
		return identityInPKCS12(content, password)
	}
	keyPassword := password
	if store.KeyPassword.IsSet() {
		if keyPassword, err = store.KeyPassword.Reveal(ctx); err != nil {
			return nil, fmt.Errorf("keyPassword: %w", err)
		}
	}
	return identitiesInJKS(content, password, keyPassword)
}

func identitiesInJKS(content []byte, password, keyPassword string) (identities []tls.Certificate, _ error) {
	jks, err := openJKS(content, password)
	if err != nil {
		return nil, err
	}
	for _, alias := range jks.Aliases() {
		if !jks.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := jks.GetPrivateKeyEntry(alias, []byte(keyPassword))
		if err != nil {
			return nil, fmt.Errorf("cannot decrypt the key %q; check keyPassword: %w", alias, err)
		}
		var chain [][]byte
		for _, certificate := range entry.CertificateChain {
			chain = append(chain, certificate.Content)
		}
		identity, err := pair(chain, entry.PrivateKey)
		if err != nil {
			return nil, fmt.Errorf("entry %q: %w", alias, err)
		}
		identities = append(identities, identity)
	}
	if len(identities) == 0 {
		return nil, errNoKey
	}
	return identities, nil
}

func identityInPKCS12(content []byte, password string) ([]tls.Certificate, error) {
	key, leaf, issuers, err := pkcs12.DecodeChain(content, password)
	switch {
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return nil, errPassword
	case err != nil && strings.Contains(err.Error(), "private key missing"):
		return nil, errNoKey
	case err != nil:
		return nil, err
	}
	pkcs8Key, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	chain := [][]byte{leaf.Raw}
	for _, issuer := range issuers {
		chain = append(chain, issuer.Raw)
	}
	identity, err := pair(chain, pkcs8Key)
	if err != nil {
		return nil, err
	}
	return []tls.Certificate{identity}, nil
}
