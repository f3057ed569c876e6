package config

import (
	"path/filepath"
	"strings"
)

// TLS is true or these settings.
type TLS struct {
	CACert     Secret    `key:"caCert" is:"pem" doc:"The certificate authorities to trust."`
	ClientCert Secret    `key:"clientCert" is:"pem" doc:"The client's certificate chain."`
	ClientKey  Secret    `key:"clientKey" is:"pem" doc:"The key of 'clientCert'."`
	TrustStore *KeyStore `key:"trustStore" doc:"The certificate authorities to trust, as a JKS or PKCS12 file."`
	KeyStore   *KeyStore `key:"keyStore" doc:"The client's certificate and key, as a JKS or PKCS12 file."`
	ServerName string    `key:"serverName" doc:"The name to expect in the broker's certificate; by default the host's."`
	SkipVerify bool      `key:"skipVerify" default:"false" doc:"Accept any certificate. For tests only."`
}

func (t *TLS) validate(s section) {
	switch cert, key := s.given("clientCert"), s.given("clientKey"); {
	case s.given("keyStore") && (cert || key):
		s.failAnyway("keyStore", "given together with clientCert or clientKey; keep one client certificate")
	case cert && !key:
		s.fail("clientKey", "is missing; clientCert needs its key")
	case key && !cert:
		s.fail("clientCert", "is missing; clientKey needs its certificate")
	}
}

// KeyStore is a JKS or PKCS12 file.
type KeyStore struct {
	Path        string `key:"path" is:"required,path" doc:"The file, relative to the YAML file."`
	Type        string `key:"type" enum:"JKS,PKCS12" doc:"By default 'JKS' for '.jks', and 'PKCS12' for '.p12', '.pfx' and '.pkcs12'."`
	Password    Secret `key:"password" doc:"The store's password."`
	KeyPassword Secret `key:"keyPassword" doc:"The key's password in a JKS file; by default 'password'."`
}

var keyStoreTypes = map[string]string{".jks": "JKS", ".p12": "PKCS12", ".pfx": "PKCS12", ".pkcs12": "PKCS12"}

func (k *KeyStore) validate(s section) {
	if !s.given("type") && s.known("path") {
		k.Type = keyStoreTypes[strings.ToLower(filepath.Ext(k.Path))]
		if k.Type == "" {
			s.fail("type", "the file's extension does not tell it; set it to JKS or PKCS12")
		}
	}
	if k.Type == "PKCS12" && s.given("keyPassword") {
		s.failAnyway("keyPassword", "a PKCS12 file has one password; keep only password")
	}
}
