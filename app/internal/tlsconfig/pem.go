package tlsconfig

import (
	"context"
	"crypto/x509"
	"encoding/pem"

	"sluice/app/internal/config"
)

// TrustedPEM gives the certificates of a trust store as PEM text.
func TrustedPEM(ctx context.Context, store *config.KeyStore) (text string, _ error) {
	certificates, err := loadTrustStore(ctx, store)
	for _, certificate := range certificates {
		text += pemText("CERTIFICATE", certificate.Raw)
	}
	return text, err
}

// IdentityPEM gives the first identity of a key store as PEM text.
func IdentityPEM(ctx context.Context, store *config.KeyStore) (chain, key string, _ error) {
	identities, err := loadKeyStore(ctx, store)
	if err != nil {
		return "", "", err
	}
	for _, certificate := range identities[0].Certificate {
		chain += pemText("CERTIFICATE", certificate)
	}
	pkcs8Key, err := x509.MarshalPKCS8PrivateKey(identities[0].PrivateKey)
	return chain, pemText("PRIVATE KEY", pkcs8Key), err
}

func pemText(kind string, content []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}))
}
