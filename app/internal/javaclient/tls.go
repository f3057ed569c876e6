package javaclient

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"sluice/app/internal/config"
	"sluice/app/internal/tlsconfig"
)

// addTLS passes over ssl.endpoint.identification.algorithm: skipVerify would give up the check of the issuer too.
func (p properties) addTLS(metadata map[string]string) error {
	trusted, err := p.readStore("ssl.truststore.", func(store *config.KeyStore) (string, error) {
		return tlsconfig.TrustedPEM(context.Background(), store)
	})
	if err != nil {
		return err
	}
	identity, err := p.readStore("ssl.keystore.", func(store *config.KeyStore) (string, error) {
		chain, key, err := tlsconfig.IdentityPEM(context.Background(), store)
		return chain + key, err
	})
	if err != nil {
		return err
	}
	trusted = cmp.Or(p.get("ssl.truststore.certificates"), trusted)
	identity = cmp.Or(p.get("ssl.keystore.certificate.chain")+p.get("ssl.keystore.key"), identity)
	metadata["caCert"] = pemBlocks(trusted, "CERTIFICATE")
	metadata["clientCert"], metadata["clientKey"] = pemBlocks(identity, "CERTIFICATE"), pemBlocks(identity, "PRIVATE KEY")
	switch {
	case trusted != "" && metadata["caCert"] == "":
		return errors.New("ssl.truststore: holds no certificate; give a JKS, PKCS12 or PEM file with the brokers' authority")
	case strings.Contains(metadata["clientKey"], "ENCRYPTED PRIVATE KEY"):
		return errors.New("ssl.keystore: the PEM key is encrypted; decrypt it with openssl pkey, or use a PKCS12 file")
	case identity != "" && (metadata["clientCert"] == "" || metadata["clientKey"] == ""):
		return errors.New("ssl.keystore: must hold both a certificate and its private key")
	}
	return nil
}

// readStore gives a store as PEM text. Its content tells its type, since Java too reads either under both names.
func (p properties) readStore(prefix string, convert func(*config.KeyStore) (string, error)) (string, error) {
	path := p.get(prefix + "location")
	if path == "" {
		return "", nil
	}
	content, err := os.ReadFile(path)
	text := string(content)
	store := &config.KeyStore{Path: path, Type: "PKCS12", Password: config.Literal(p.get(prefix + "password"))}
	if password := p.get("ssl.key.password"); password != "" {
		store.KeyPassword = config.Literal(password)
	}
	if bytes.HasPrefix(content, []byte{0xfe, 0xed, 0xfe, 0xed}) {
		store.Type = "JKS"
	}
	if err == nil && !pemBlock.MatchString(text) {
		text, err = convert(store)
	}
	if err != nil {
		return "", fmt.Errorf("%slocation: %w", prefix, err)
	}
	return text, nil
}

var pemBlock = regexp.MustCompile(`-----BEGIN ([A-Z ]+)-----([^-]*)-----END [A-Z ]+-----`)

// pemBlocks gives the blocks of one kind, with the line ends that a properties file takes out of them.
func pemBlocks(text, kind string) string {
	var blocks strings.Builder
	for _, block := range pemBlock.FindAllStringSubmatch(text, -1) {
		if strings.HasSuffix(block[1], kind) {
			fmt.Fprintf(&blocks, "-----BEGIN %s-----\n%s\n-----END %[1]s-----\n", block[1], strings.Join(strings.Fields(block[2]), "\n"))
		}
	}
	return blocks.String()
}
